#include "controller/guard.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/gpunode.h"
#include "kube/node.h"

#define AUTOSCALER_ANNOTATION "cluster-autoscaler.kubernetes.io/scale-down-disabled"
#define KARPENTER_ANNOTATION "karpenter.sh/do-not-disrupt"
#define OUR_ANNOTATION "gpusteward.io/scale-down-guard" /* names the one that we set */

struct census {
	bool detaching;      /* from the request until the GPU has been seen to leave */
	json_int_t in_slots; /* the GPUs that the node has, counting those */
};

static struct census take_census(const json_t *gpunode)
{
	struct census census = { 0 };
	size_t index;
	json_t *gpu;

	json_array_foreach(json_at(gpunode, "status.gpus"), index, gpu) {
		census.detaching |= json_at(gpu, "detach") && !gpu_has_left(gpu);
		census.in_slots += !gpu_has_left(gpu);
	}
	return census;
}

bool guard_has_work(const json_t *gpunode)
{
	return take_census(gpunode).detaching || json_at(gpunode, "status.scaleDownGuard");
}

/* Takes over `annotations`. The version makes the patch fail if somebody else was at them. */
static bool annotate(struct task *task, const json_t *node, json_t *annotations)
{
	CLEANUP(json_decrefp)
	json_t *patch =
		must(json_pack("{s{ss so}}", "metadata", "resourceVersion",
	                       json_text_at(node, "metadata.resourceVersion"), "annotations", annotations));
	CLEANUP(freep) char *path = xasprintf(NODES_PATH "/%s", task->node);
	CLEANUP(kube_reply_clear) struct kube_reply reply = task_write(task, KUBE_MERGE_PATCH, patch, path);

	if (!reply.ok && reply.status != HTTP_CONFLICT)
		task_fail(task, reply.error.text);
	return reply.ok;
}

static const char *annotation(const json_t *node, const char *key)
{
	return json_string_value(json_object_get(json_at(node, "metadata.annotations"), key));
}

static void raise_guard(struct task *task, const json_t *node)
{
	bool karpenter = json_object_get(json_at(node, "metadata.labels"), "karpenter.sh/nodepool");
	const char *key = karpenter ? KARPENTER_ANNOTATION : AUTOSCALER_ANNOTATION;

	if (annotation(node, key))
		return;
	if (annotate(task, node, json_pack("{ss ss}", key, "true", OUR_ANNOTATION, key)))
		log_info("%s: protected from scale-down while a GPU is away", task->node);
}

static void lower_guard(struct task *task, const json_t *node)
{
	const char *key = annotation(node, OUR_ANNOTATION);

	if (key) {
		key = streq(key, KARPENTER_ANNOTATION) ? KARPENTER_ANNOTATION : AUTOSCALER_ANNOTATION;
		if (!annotate(task, node, json_pack("{sn sn}", key, OUR_ANNOTATION)))
			return;
		log_info("%s: may be scaled down again", task->node);
	}
	task_update_status(task, json_pack("{sn}", "scaleDownGuard"));
}

void guard_node(struct task *task)
{
	const json_t *guard = json_at(task->gpunode, "status.scaleDownGuard");
	struct census census = take_census(task->gpunode);

	if (!guard_has_work(task->gpunode))
		return;
	CLEANUP(kube_reply_clear)
	struct kube_reply node = kube_await(task->api, KUBE_GET, NULL, NODES_PATH "/%s", task->node);
	if (!node.ok) {
		if (!kube_reply_is_absence(&node))
			task_fail(task, node.error.text);
		return;
	}

	/* Removing our annotation is how the operator says that the GPU is gone for good. */
	const char *ours = annotation(node.body, OUR_ANNOTATION);
	bool was_lifted = ours && !annotation(node.body, ours);
	json_int_t recorded = json_integer_value(json_at(guard, "gpus"));
	json_int_t expected = was_lifted ? census.in_slots : MAX(recorded, census.in_slots);

	if (!census.detaching && census.in_slots >= expected)
		lower_guard(task, node.body);
	else if ((guard || node_autoscaler_mark(node.body)) &&
	         (expected == recorded ||
	          task_update_status(task, json_pack("{s{sI}}", "scaleDownGuard", "gpus", expected))))
		raise_guard(task, node.body);
}
