/* Puts the start-up taint and the provider's GPU label on a new node, and takes the taint off again. */
#pragma once

#include "controller/task.h"

void gate_node(struct task *task);

/* Whether the taint came only when the autoscaler may already have seen the node Ready. */
bool gate_was_late(const json_t *node);

/* Adds to a patch what lifts the gate, if the node has it. `key` is the policy's. */
void gate_patch_undo(json_t *patch, const json_t *node, const char *key);
