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

static void note_drain_obstacle(struct gpu *gpu, const struct drain_context *context)
{
	const json_t *drain = gpunode_find_drain(context->gpunode, gpu_id(gpu));
	struct obstacle *obstacle = &gpu->release.obstacle;

	if (context->standing_back) {
		*obstacle = (struct obstacle){ .kind = OBSTACLE_OTHER_PLUGIN };
	} else if (gpu->evict && streq(json_text_at(drain, "token"), gpu->intent.token) &&
	           json_text_at(drain, "blocked")[0]) {
		obstacle->kind = OBSTACLE_POD;
		TEXT_COPY(obstacle->detail, json_text_at(drain, "blocked"));
	}
}

usec_t intent_follow_drains(struct inventory *inventory, const struct drain_context *context)
{
	usec_t due = NEVER;

	FOR_EACH(gpu, inventory->gpus, inventory->count) {
		if (!streq(gpu->pci.resource, context->resource))
			continue;
		due = earliest(due, eviction_decide(gpu, &context->eviction));
		if (gpu->release.step == STEP_NONE)
			note_drain_obstacle(gpu, context);
		if (eviction_vet_at(gpu) > context->eviction.now)
			due = earliest(due, eviction_vet_at(gpu));
	}
	return due;
}
