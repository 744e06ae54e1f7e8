#pragma once

#include "base/command.h"

extern const struct command inspect_command;
extern const struct command status_command;
