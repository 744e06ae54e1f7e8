#include "kube/node.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"

#define CONDITION_TYPE "GPUReady"
#define LONGEST_NAME 253

bool node_name_is_valid(const char *name)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.");

	return length > 0 && length <= LONGEST_NAME && !name[length] && !strchr("-.", name[0]) &&
	       !strchr("-.", name[length - 1]);
}

static int64_t quantity(const json_t *resources, const char *resource)
{
	const char *text = json_string_value(json_object_get(resources, resource));
	int64_t value;

	if (!text)
		return -1;
	/* Only a thousand or more would have a suffix, and that is more than we have. */
	return text_to_int(text, 10, &value) ? value : INT64_MAX;
}

struct gpu_count node_gpu_count(const json_t *node, const char *resource)
{
	return (struct gpu_count){
		.capacity = quantity(json_at(node, "status.capacity"), resource),
		.allocatable = quantity(json_at(node, "status.allocatable"), resource),
	};
}

static void patch_quantity(json_t *status, const char *key, const char *resource, int64_t from, int64_t to)
{
	if (to != from)
		json_object_set_new(status, key, json_pack("{so}", resource, json_sprintf("%" PRId64, to)));
}

void node_patch_count(json_t *status, const json_t *node, const char *resource, struct gpu_count count)
{
	struct gpu_count published = node_gpu_count(node, resource);

	patch_quantity(status, "capacity", resource, published.capacity, count.capacity);
	patch_quantity(status, "allocatable", resource, published.allocatable, count.allocatable);
}

void node_patch_condition(json_t *status, const json_t *node, const struct node_condition *condition,
                          time_t now)
{
	json_t *current = json_find(json_at(node, "status.conditions"), "type", CONDITION_TYPE);
	CLEANUP(json_decrefp) json_t *message = json_text(condition->message);
	bool transition = !streq(json_text_at(current, "status"), condition->status);
	struct time_text stamp = timestamp_format(now);

	if (!transition && streq(json_text_at(current, "reason"), condition->reason) &&
	    json_equal(json_at(current, "message"), message))
		return;
	json_object_set_new(status, "conditions",
	                    json_pack("[{ss ss ss sO ss ss*}]", "type", CONDITION_TYPE, "status",
	                              condition->status, "reason", condition->reason, "message", message,
	                              "lastHeartbeatTime", stamp.text, "lastTransitionTime",
	                              transition ? stamp.text : NULL));
}

const char *node_autoscaler_mark(const json_t *node)
{
	/* Labels and annotations that a node has only if an autoscaler can manage its group. */
	static const char *const marks[] = {
		"cluster-api/accelerator",
		"cluster.x-k8s.io/machine",
		"machine.openshift.io/machine",
		"k8s.amazonaws.com/accelerator",
		"eks.amazonaws.com/nodegroup",
		"cloud.google.com/gke-nodepool",
		"cloud.google.com/gke-accelerator",
		"kubernetes.azure.com/agentpool",
		"kubernetes.azure.com/accelerator",
		"magnum.openstack.org/gpu",
		"aliyun.accelerator/nvidia_name",
		"cloud.digitalocean.com/gpu-node",
		"karpenter.sh/nodepool",
		"gpusteward.io/autoscaled", /* for the operator to set, where none of those is */
	};

	FOR_EACH(mark, marks, ARRAY_SIZE(marks))
		if (json_object_get(json_at(node, "metadata.labels"), *mark) ||
		    json_object_get(json_at(node, "metadata.annotations"), *mark))
			return *mark;
	return NULL;
}
