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

json_t *node_event(const char *node_name, bool is_warning, const char *reason, const char *message,
                   time_t now, uint64_t serial)
{
	json_t *event = must(json_pack("{ss ss si}", "apiVersion", "v1", "kind", "Event", "count", 1));
	/* A long name is cut to leave room, perhaps at a dot; the "x" keeps what follows a valid label. */
	json_t *name =
		json_sprintf("%.200s%s.%" PRIx64, node_name, strlen(node_name) > 200 ? "x" : "", serial);

	json_object_set_new(event, "metadata", json_pack("{so}", "name", name));
	/* The name as the UID is the kubelet's convention, and the one that kubectl looks for. */
	json_object_set_new(event, "involvedObject",
	                    json_pack("{ss ss ss ss}", "apiVersion", "v1", "kind", "Node", "name", node_name,
	                              "uid", node_name));
	json_object_set_new(event, "source",
	                    json_pack("{ss ss}", "component", "gpusteward", "host", node_name));
	json_set_text(event, "type", is_warning ? "Warning" : "Normal");
	json_set_text(event, "reason", reason);
	json_set_text(event, "message", message);
	json_set_text(event, "firstTimestamp", timestamp_format(now).text);
	json_set_text(event, "lastTimestamp", timestamp_format(now).text);
	return event;
}
