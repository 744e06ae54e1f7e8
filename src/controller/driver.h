/* Gives a node the installer that fits it, and says in the GPUNode where its driver comes from. */
#pragma once

#include "controller/task.h"

/* Returns the GPUNode's `status.installer` as it now is; borrowed, or NULL. */
const json_t *driver_provide(struct task *task);
