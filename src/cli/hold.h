/* Holding one node for work on its driver, through `spec.driver` of its GPUNode. */
#pragma once

#include "cli/policy.h"

/*
 * Each asks, waits, and shows the steps. A node that could not be held is still asked to be. Without `flags`,
 * it is held only if no pod has a GPU.
 */
enum progress hold_take(struct session *session, const struct drain_flags *flags);
enum progress hold_release(struct session *session, bool force);
