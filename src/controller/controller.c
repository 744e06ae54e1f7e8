#include "controller/controller.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/timer.h"
#include "controller/alarm.h"
#include "controller/drain.h"
#include "controller/driver.h"
#include "controller/fleet.h"
#include "controller/gate.h"
#include "controller/guard.h"
#include "kube/census.h"
#include "kube/daemonset.h"
#include "kube/labels.h"
#include "kube/object.h"
#include "kube/policy.h"

#define LEASE_NAME "gpusteward-controller"
#define FLEET_PAUSE (100 * MSEC) /* so that a burst of changes is one write of the policy's status */

struct controller {
	const struct controller_settings *settings;
	struct kube_client *api;
	struct lease *lease;
	struct cluster cluster;
	struct fleet fleet;
	usec_t fleet_due;
	bool stopping;
};

static struct task begin_task(struct controller *controller, const char *name)
{
	struct task task = {
		controller->settings, controller->api,   controller->lease,          &controller->cluster,
		.name = name,         .now = time(NULL), .kept = must(json_array()), .due = NEVER,
	};

	task.policy = task_keep(&task, kube_cache_get(controller->cluster.policies, POLICY_NAME));
	return task;
}

/*
 * An eviction cannot be taken back, nor can stopping an installer whose driver has just come up. Where
 * either may follow, the watch's copy is not good enough.
 */
static bool read_gpunode(struct task *task)
{
	const json_t *cached = task_keep(task, kube_cache_get(task->cluster->gpunodes, task->name));
	bool may_lose_installer =
		object_label(task->node, INSTALLER_LABEL) && !json_at(cached, "status.driver.version");

	task->gpunode = cached;
	if (!cached || !(drain_has_work(cached) || may_lose_installer))
		return true;

	struct kube_reply reply = kube_await(task->api, KUBE_GET, NULL, GPUNODES_PATH "/%s", task->name);
	task_keep(task, reply.body);
	task->gpunode = reply.ok ? reply.body : NULL;
	if (reply.ok || kube_reply_is_absence(&reply))
		return true;
	task_fail(task, reply.error.text);
	return false;
}

/* Pods select on these, so they follow a driver that works. */
static void label_node(struct task *task)
{
	json_t *patch = must(json_object());
	bool are_due = task->census.driver_works && policy_is_enabled(task->policy);

	if (task->census.reported)
		labels_patch(patch, task->node, POLICY_LABELS,
		             are_due ? json_at(task->pool, "labels") : NULL);
	task_patch_node(task, "", patch);
}

static void tend_node(struct controller *controller, struct task *task)
{
	const json_t *installer = NULL;
	time_t recount_at = task->now + HOUR / SECOND;

	task->node = task_keep(task, kube_cache_get(task->cluster->nodes, task->name));
	if (task->node) {
		if (!read_gpunode(task))
			return;
		task->pool = policy_pool_of(task->policy, task->node);
		task->census = census_take(task->node, task->gpunode, task->now, &recount_at);
		if (task->census.starting)
			task_return_at(task, recount_at);

		/* The labels go first, so that the autoscaler never sees a started node without them. */
		label_node(task);
		gate_node(task);
		guard_node(task);
		drain_node(task);
		installer = driver_provide(task);
		alarm_node(task, installer);
	}
	fleet_note(&controller->fleet, task, installer);
}

/* Does one pass, if one is due. Returns when to come back. */
static usec_t step(struct controller *controller)
{
	usec_t now = clock_now(), due;

	if (!lease_is_held(controller->lease) || !cluster_is_known(&controller->cluster))
		return NEVER;
	if (controller->cluster.everything_changed)
		controller->fleet_due = earliest(controller->fleet_due, now + FLEET_PAUSE);

	CLEANUP(freep) char *node = cluster_take_due(&controller->cluster, now, &due);
	if (!node && now < controller->fleet_due)
		return earliest(due, controller->fleet_due);

	struct task task = begin_task(controller, node ? node : "the cluster");
	if (node) {
		tend_node(controller, &task);
		cluster_schedule(&controller->cluster, node, task.due);
		controller->fleet_due = earliest(controller->fleet_due, now + FLEET_PAUSE);
	} else {
		fleet_tend(&controller->fleet, &task);
		controller->fleet_due = task.due;
	}
	json_decref(task.kept);
	return 0;
}

static void on_stop_signal(evutil_socket_t number, short what, void *userdata)
{
	((struct controller *)userdata)->stopping = true;
}

void controller_run(const struct controller_settings *settings, struct kube_config *config)
{
	struct event_base *loop = loop_new();
	struct controller controller = { settings, kube_client_new(loop, config, false) };
	struct event *terminate = must(evsignal_new(loop, SIGTERM, on_stop_signal, &controller));
	struct event *interrupt = must(evsignal_new(loop, SIGINT, on_stop_signal, &controller));

	log_info("gpusteward %s controller is asking for the Lease %s/" LEASE_NAME, GPUSTEWARD_VERSION,
	         settings->namespace);
	signal(SIGPIPE, SIG_IGN);
	event_add(terminate, NULL);
	event_add(interrupt, NULL);
	controller.lease = lease_new(controller.api, settings->namespace, LEASE_NAME, settings->identity);
	cluster_open(&controller.cluster, controller.api);

	while (!controller.stopping)
		loop_wait(loop, step(&controller));

	log_info("stopping");
	cluster_close(&controller.cluster);
	fleet_clear(&controller.fleet);
	lease_free(controller.lease);
	kube_client_free(controller.api);
	event_free(terminate);
	event_free(interrupt);
	event_base_free(loop);
}
