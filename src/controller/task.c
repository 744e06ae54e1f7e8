#include "controller/task.h"

#include "base/alloc.h"
#include "base/log.h"
#include "kube/gpunode.h"

struct kube_reply task_write(struct task *task, enum kube_verb verb, const json_t *body, const char *path)
{
	struct kube_reply reply = { .error = { "we are no longer the leader" } };

	if (lease_is_held(task->lease))
		reply = kube_await(task->api, verb, body, "%s", path);
	task->retry |= !reply.ok;
	return reply;
}

void task_fail(struct task *task, const char *why)
{
	log_warning("%s: %s", task->node, why);
	task->retry = true;
}

bool task_update_status(struct task *task, json_t *status)
{
	CLEANUP(json_decrefp) json_t *patch = must(json_pack("{so}", "status", status));
	CLEANUP(freep) char *path = xasprintf(GPUNODES_PATH "/%s/status", task->node);
	CLEANUP(kube_reply_clear) struct kube_reply reply = task_write(task, KUBE_MERGE_PATCH, patch, path);

	if (!reply.ok)
		task_fail(task, reply.error.text);
	return reply.ok;
}
