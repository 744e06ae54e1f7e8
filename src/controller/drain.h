/* Evicts the pods of the GPUs for which a node's agent asks it, and tells the agent what is in the way. */
#pragma once

#include "controller/task.h"

bool drain_has_work(const json_t *gpunode);
void drain_node(struct task *task);
