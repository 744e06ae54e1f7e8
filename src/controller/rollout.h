/* Carries upgrades and `disable` through the fleet, and says in the policy's status how far they are. */
#pragma once

#include "controller/task.h"

/* Adds to a node's note what rollout_tend needs to know. Both statuses are the GPUNode's, or NULL. */
void rollout_note(json_t *note, struct task *task, const json_t *installer, const json_t *maintenance);

/*
 * `notes` are by node. Sets `pools` and `rollout` in `status`, and returns the node that may begin once that
 * has been written; borrowed, or NULL.
 */
const char *rollout_tend(json_t *notes, const json_t *policy, bool has_installers, json_t *status);
