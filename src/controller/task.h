/*
 * The controller deals with one node at a time, and awaits each request. Every pass starts from a fresh
 * GPUNode and keeps nothing in memory, so any leader can take up where another was killed.
 */
#pragma once

#include "kube/lease.h"
#include "kube/sync.h"

struct controller_settings {
	const char *namespace, *identity;
	bool evict_lost, evict_lost_emptydir_data;
};

struct task {
	const struct controller_settings *settings;
	struct kube_client *api;
	const struct lease *lease;
	const char *node;
	const json_t *gpunode;
	bool retry; /* something is left that no change of the GPUNode will announce */
};

/* kube_await, unless we have stopped leading. A failure sets `retry`. */
struct kube_reply task_write(struct task *task, enum kube_verb verb, const json_t *body, const char *path);

/* Logs why the pass could not go on, and sets `retry`. */
void task_fail(struct task *task, const char *why);

/* Merges `status`, which it takes over, into the GPUNode's. Returns whether that worked. */
bool task_update_status(struct task *task, json_t *status);
