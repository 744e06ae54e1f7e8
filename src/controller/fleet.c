#include "controller/fleet.h"

#include "base/alloc.h"
#include "base/text.h"
#include "controller/alarm.h"
#include "controller/gate.h"
#include "controller/installer.h"
#include "kube/daemonset.h"
#include "kube/node.h"
#include "kube/object.h"
#include "kube/policy.h"

/* Each is a flag of a node's note, and a count in the policy's status. */
static const char *const counts[] = { "gpuNodes", "ready", "gated", "markedLate", "failing" };

void fleet_clear(struct fleet *fleet)
{
	json_decref(MOVE(fleet->nodes));
}

void fleet_note(struct fleet *fleet, const struct task *task, const json_t *installer)
{
	const char *state = json_text_at(installer, "state"),
		   *name = object_label(task->node, INSTALLER_LABEL);
	CLEANUP(json_decrefp) json_t *note = must(json_object());

	json_set_flag(note, "gpuNodes", task->census.present);
	json_set_flag(note, "ready", task->census.ready && task->census.allocatable);
	json_set_flag(note, "gated", node_gate_mark(task->node) == GATE_HELD);
	json_set_flag(note, "markedLate", gate_was_late(task->node));
	json_set_flag(note, "failing",
	              streq(state, "Failing") || streq(state, "Unsupported") ||
	                      node_condition(task->node, ALARM_CONDITION));
	json_set_text(note, "installer", name ? name : "");

	if (!fleet->nodes)
		fleet->nodes = must(json_object());
	if (json_object_size(note))
		json_object_set(fleet->nodes, task->name, note);
	else
		json_object_del(fleet->nodes, task->name);
}

static void retire_unused_installers(const struct fleet *fleet, struct task *task)
{
	CLEANUP(json_decrefp) json_t *used = must(json_object());
	const json_t *installers = task_daemonsets(task, is_our_installer);
	const char *node;
	size_t index;
	json_t *item;

	json_object_foreach(fleet->nodes, node, item)
		json_object_set(used, json_text_at(item, "installer"), json_true());
	json_array_foreach(installers, index, item)
		if (!json_object_get(used, object_name(item)) &&
		    !json_at(item, "metadata.deletionTimestamp") &&
		    streq(json_text_at(item, "metadata.namespace"), task->settings->namespace))
			installer_retire(task, object_name(item));
}

static json_t *policy_status(const struct fleet *fleet, const json_t *policy)
{
	json_t *status =
		must(json_pack("{sO}", "observedGeneration", json_at(policy, "metadata.generation")));
	const char *node;
	json_t *note;

	FOR_EACH(key, counts, ARRAY_SIZE(counts)) {
		json_int_t count = 0;

		json_object_foreach(fleet->nodes, node, note)
			count += json_is_true(json_object_get(note, *key));
		json_object_set_new(status, *key, json_integer(count));
	}
	return status;
}

static void publish(struct task *task, json_t *status)
{
	const json_t *before = json_at(task->policy, "status");

	if (json_equal(task_keep(task, status), before))
		return;

	CLEANUP(json_decrefp)
	json_t *patch = must(json_pack("{so}", "status", json_difference(before, status)));
	CLEANUP(kube_reply_clear)
	struct kube_reply reply =
		task_write(task, KUBE_MERGE_PATCH, patch, POLICIES_PATH "/" POLICY_NAME "/status");
	if (reply.ok)
		kube_cache_put(task->cluster->policies, reply.body);
	else if (!kube_reply_is_absence(&reply))
		task_fail(task, reply.error.text);
}

void fleet_tend(const struct fleet *fleet, struct task *task)
{
	retire_unused_installers(fleet, task);
	if (task->policy)
		publish(task, policy_status(fleet, task->policy));
}
