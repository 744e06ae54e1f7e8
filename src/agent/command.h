#pragma once

#include "base/command.h"

extern const struct command agent_command;
