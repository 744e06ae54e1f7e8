/* What concerns all nodes together: the policy's status, and installers that none of them uses. */
#pragma once

#include "controller/task.h"

/* Starts as zeroes. It holds what each node's last pass found, which spares reading them all again. */
struct fleet {
	json_t *nodes;
};

void fleet_clear(struct fleet *fleet);

/* At the end of a node's pass. Without a Node, it is forgotten. */
void fleet_note(struct fleet *fleet, const struct task *task, const json_t *installer);

/* Only once every node has had its pass. */
void fleet_tend(const struct fleet *fleet, struct task *task);
