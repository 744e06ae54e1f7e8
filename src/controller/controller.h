#pragma once

#include "controller/task.h"

/* Runs until SIGTERM or SIGINT. Takes over `config`. */
void controller_run(const struct controller_settings *settings, struct kube_config *config);
