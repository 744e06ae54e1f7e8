#include "agent/intent.h"

#include "base/text.h"
#include "kube/gpunode.h"
#include "kube/spec.h"

void intent_take_spec(struct agent_state *state, const json_t *gpunode)
{
	struct requests newer;

	if (!gpunode)
		return;
	spec_from_json(json_at(gpunode, "spec"), &newer);
	requests_replace(&state->requests, &newer);
}

/* Returns whether any holder is in a pod. */
static bool name_pods(struct obstacle *obstacle, const struct live_pods *pods)
{
	bool found = false;

	FOR_EACH(holder, obstacle->holders, MIN(obstacle->n_holders, MAX_NAMED_HOLDERS)) {
		const struct pod_name *pod = holder->pod.uid[0] ? live_pods_find(pods, &holder->pod) : NULL;

		if (pod)
			holder->pod = *pod;
		found |= pod != NULL;
	}
	return found;
}

static void find_drain_obstacle(struct gpu *gpu, const struct drain_context *context)
{
	const json_t *drain = gpunode_find_drain(context->gpunode, gpu_id(gpu));
	struct obstacle *obstacle = &gpu->release.obstacle;

	obstacle->kind = OBSTACLE_NONE;
	obstacle->detail[0] = '\0';
	if (context->standing_back) {
		obstacle->kind = OBSTACLE_OTHER_PLUGIN;
	} else if (gpu->evict && streq(json_text_at(drain, "token"), gpu->intent.token) &&
	           json_text_at(drain, "blocked")[0]) {
		obstacle->kind = OBSTACLE_POD;
		TEXT_COPY(obstacle->detail, json_text_at(drain, "blocked"));
	}
}

usec_t intent_follow_drains(struct inventory *inventory, const struct drain_context *context, usec_t now)
{
	usec_t due = NEVER;

	FOR_EACH(gpu, inventory->gpus, inventory->count) {
		if (!streq(gpu->pci.resource, context->resource))
			continue;

		bool pod_holds_it = name_pods(&gpu->release.obstacle, context->pods);
		usec_t evict_at = release_evict_at(gpu, pod_holds_it, context->evict_lost_after);
		name_pods(&gpu->preview, context->pods);
		gpu->evict = now >= evict_at;
		if (!gpu->evict)
			due = earliest(due, evict_at);
		if (gpu->release.step == STEP_NONE)
			find_drain_obstacle(gpu, context);
	}
	return due;
}
