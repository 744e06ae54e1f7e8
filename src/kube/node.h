/* The parts of a Node's status that are ours: the GPU count and the GPUReady condition. */
#pragma once

#include "base/json.h"
#include "model/listing.h"

#define NODES_PATH "/api/v1/nodes"

struct node_condition {
	const char *status; /* "True", "False" or "Unknown" */
	const char *reason, *message;
};

/* Whether a Node, a pod or a namespace could have this name, which makes it safe in a URL too. */
bool node_name_is_valid(const char *name);

struct gpu_count node_gpu_count(const json_t *node, const char *resource);

/* Both add to the `status` of a strategic merge patch, and only if `node` differs. */
void node_patch_count(json_t *status, const json_t *node, const char *resource, struct gpu_count count);
void node_patch_condition(json_t *status, const json_t *node, const struct node_condition *condition,
                          time_t now);

/* The label or annotation which shows that the node is in an autoscaled group, or NULL. */
const char *node_autoscaler_mark(const json_t *node);
