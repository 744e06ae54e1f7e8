#pragma once

#include "agent/context.h"

/* Runs until SIGTERM or SIGINT, and fails only in starting. Takes over `config`. */
int agent_run(const struct agent_settings *settings, struct kube_config *config, struct error *err);
