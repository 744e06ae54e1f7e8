#include "controller/guard.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/gpunode.h"
#include "kube/node.h"
#include "kube/object.h"

#define AUTOSCALER_ANNOTATION "cluster-autoscaler.kubernetes.io/scale-down-disabled"
#define KARPENTER_ANNOTATION "karpenter.sh/do-not-disrupt"
#define OUR_ANNOTATION "gpusteward.io/scale-down-guard" /* names the one that we set */

struct tally {
	bool detaching;      /* from the request until the GPU has been seen to leave */
	json_int_t in_slots; /* the GPUs that the node has, counting those */
};

static struct tally take_tally(const json_t *gpunode)
{
	struct tally tally = { 0 };
	size_t index;
	json_t *gpu;

	json_array_foreach(json_at(gpunode, "status.gpus"), index, gpu) {
		tally.detaching |= json_at(gpu, "detach") && !gpu_has_left(gpu);
		tally.in_slots += !gpu_has_left(gpu);
	}
	return tally;
}

bool guard_is_needed(const json_t *node, enum hold_purpose purpose)
{
	/* A disabled node may stay so for good, and is marked only where that matters. */
	return purpose != HOLD_FOR_DISABLE || node_autoscaler_mark(node);
}

void guard_patch_raise(json_t *patch, const json_t *node)
{
	const char *key =
		object_label(node, "karpenter.sh/nodepool") ? KARPENTER_ANNOTATION : AUTOSCALER_ANNOTATION;

	if (object_annotation(node, key))
		return;
	patch_annotation(patch, key, "true");
	patch_annotation(patch, OUR_ANNOTATION, key);
}

void guard_patch_lower(json_t *patch, const json_t *node)
{
	const char *key = object_annotation(node, OUR_ANNOTATION);

	if (!key)
		return;
	patch_annotation(
		patch, streq(key, KARPENTER_ANNOTATION) ? KARPENTER_ANNOTATION : AUTOSCALER_ANNOTATION, NULL);
	patch_annotation(patch, OUR_ANNOTATION, NULL);
}

static bool set_guard(struct task *task, bool up)
{
	json_t *patch = must(json_object());

	(up ? guard_patch_raise : guard_patch_lower)(patch, task->node);
	if (json_object_size(patch))
		log_info("%s: %s", task->name,
		         up ? "protected from scale-down while a GPU is away" : "may be scaled down again");
	return task_patch_node(task, "", patch);
}

void guard_node(struct task *task)
{
	const json_t *guard = json_at(task->gpunode, "status.scaleDownGuard");
	struct tally tally = take_tally(task->gpunode);

	bool is_held = task->record && guard_is_needed(task->node, task->hold.purpose);

	/* Removing our annotation is how the operator says that the GPU is gone for good. */
	const char *ours = object_annotation(task->node, OUR_ANNOTATION);
	bool was_lifted = ours && !object_annotation(task->node, ours);
	json_int_t recorded = json_integer_value(json_at(guard, "gpus"));
	json_int_t expected = was_lifted ? tally.in_slots : MAX(recorded, tally.in_slots);

	bool gpu_is_away =
		(tally.detaching || tally.in_slots < expected) && (guard || node_autoscaler_mark(task->node));

	if (gpu_is_away) {
		if (expected == recorded ||
		    task_update_status(task, json_pack("{s{sI}}", "scaleDownGuard", "gpus", expected)))
			set_guard(task, true);
	} else if ((is_held || set_guard(task, false)) && guard) {
		task_update_status(task, json_pack("{sn}", "scaleDownGuard"));
	}
}
