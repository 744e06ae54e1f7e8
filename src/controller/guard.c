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

static void raise_guard(struct task *task)
{
	const char *key = object_label(task->node, "karpenter.sh/nodepool") ? KARPENTER_ANNOTATION
	                                                                    : AUTOSCALER_ANNOTATION;

	if (object_annotation(task->node, key))
		return;
	if (task_patch_node(
		    task, "",
		    json_pack("{s{s{ss ss}}}", "metadata", "annotations", key, "true", OUR_ANNOTATION, key)))
		log_info("%s: protected from scale-down while a GPU is away", task->name);
}

static void lower_guard(struct task *task)
{
	const char *key = object_annotation(task->node, OUR_ANNOTATION);

	if (key) {
		key = streq(key, KARPENTER_ANNOTATION) ? KARPENTER_ANNOTATION : AUTOSCALER_ANNOTATION;
		if (!task_patch_node(
			    task, "",
			    json_pack("{s{s{sn sn}}}", "metadata", "annotations", key, OUR_ANNOTATION)))
			return;
		log_info("%s: may be scaled down again", task->name);
	}
	task_update_status(task, json_pack("{sn}", "scaleDownGuard"));
}

void guard_node(struct task *task)
{
	const json_t *guard = json_at(task->gpunode, "status.scaleDownGuard");
	struct tally tally = take_tally(task->gpunode);

	if (!guard && !tally.detaching)
		return;

	/* Removing our annotation is how the operator says that the GPU is gone for good. */
	const char *ours = object_annotation(task->node, OUR_ANNOTATION);
	bool was_lifted = ours && !object_annotation(task->node, ours);
	json_int_t recorded = json_integer_value(json_at(guard, "gpus"));
	json_int_t expected = was_lifted ? tally.in_slots : MAX(recorded, tally.in_slots);

	if (!tally.detaching && tally.in_slots >= expected)
		lower_guard(task);
	else if ((guard || node_autoscaler_mark(task->node)) &&
	         (expected == recorded ||
	          task_update_status(task, json_pack("{s{sI}}", "scaleDownGuard", "gpus", expected))))
		raise_guard(task);
}
