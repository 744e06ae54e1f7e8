/* The controller's metrics. */
#pragma once

#include "controller/fleet.h"

/* `policy` may be NULL. Only a leader says anything of the cluster, so that sums are right with several. */
void export_controller(FILE *stream, bool is_leader, const struct fleet *fleet, const struct records *records,
                       const json_t *policy);
