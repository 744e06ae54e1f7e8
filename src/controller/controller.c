#include "controller/controller.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/timer.h"
#include "controller/drain.h"
#include "controller/guard.h"
#include "kube/gpunode.h"
#include "kube/watch.h"

#define LEASE_NAME "gpusteward-controller"
#define RETRY_PERIOD (2 * SECOND) /* a disruption budget gives no signal when it allows an eviction */

struct controller {
	const struct controller_settings *settings;
	struct kube_client *api;
	struct lease *lease;
	json_t *due; /* when to look at each node that has work. No GPUNode is kept. */
	bool stopping;
	struct error trouble;
};

static void on_gpunode(enum kube_change change, json_t *gpunode, void *userdata)
{
	struct controller *controller = userdata;
	const char *name = json_text_at(gpunode, "metadata.name");

	if (change == KUBE_DELETED || (!drain_has_work(gpunode) && !guard_has_work(gpunode)))
		json_object_del(controller->due, name);
	else if (!json_object_get(controller->due, name) ||
	         json_integer_value(json_object_get(controller->due, name)) > clock_now())
		json_object_set_new(controller->due, name, json_integer(clock_now()));
}

static void on_watch_failure(const struct kube_reply *reply, void *userdata)
{
	log_trouble(&((struct controller *)userdata)->trouble, reply->error.text);
}

static void on_watch_recovery(void *userdata)
{
	if (log_trouble_over(&((struct controller *)userdata)->trouble))
		log_info("watching GPUNodes again");
}

static void tend(struct controller *controller, const char *node)
{
	/* Not the watch's copy: an eviction cannot be taken back, and the detach may just have been
	 * cancelled. */
	CLEANUP(kube_reply_clear)
	struct kube_reply reply = kube_await(controller->api, KUBE_GET, NULL, GPUNODES_PATH "/%s", node);
	struct task task = { controller->settings, controller->api, controller->lease, node, reply.body };

	if (reply.ok) {
		guard_node(&task);
		drain_node(&task);
	} else if (!kube_reply_is_absence(&reply)) {
		task_fail(&task, reply.error.text);
	}
	if (task.retry && !json_object_get(controller->due, node))
		json_object_set_new(controller->due, node, json_integer(clock_now() + RETRY_PERIOD));
}

/* Tends the node that has waited longest, if one is due. Returns when to come back. */
static usec_t step(struct controller *controller)
{
	const char *name, *first = NULL;
	usec_t soonest = NEVER;
	json_t *due;

	if (!lease_is_held(controller->lease))
		return NEVER;
	json_object_foreach(controller->due, name, due) {
		if (json_integer_value(due) < soonest) {
			soonest = json_integer_value(due);
			first = name;
		}
	}
	if (!first || soonest > clock_now())
		return soonest;

	CLEANUP(freep) char *node = xstrdup(first);
	json_object_del(controller->due, node);
	tend(controller, node);
	return 0;
}

static void on_stop_signal(evutil_socket_t number, short what, void *userdata)
{
	((struct controller *)userdata)->stopping = true;
}

void controller_run(const struct controller_settings *settings, struct kube_config *config)
{
	struct event_base *loop = loop_new();
	struct controller controller = { settings, kube_client_new(loop, config, false),
		                         .due = must(json_object()) };
	struct event *terminate = must(evsignal_new(loop, SIGTERM, on_stop_signal, &controller));
	struct event *interrupt = must(evsignal_new(loop, SIGINT, on_stop_signal, &controller));
	struct kube_watch_spec spec = {
		.path = GPUNODES_PATH,
		.on_object = on_gpunode,
		.on_failure = on_watch_failure,
		.on_recovery = on_watch_recovery,
		.userdata = &controller,
	};

	log_info("gpusteward %s controller is asking for the Lease %s/" LEASE_NAME, GPUSTEWARD_VERSION,
	         settings->namespace);
	signal(SIGPIPE, SIG_IGN);
	event_add(terminate, NULL);
	event_add(interrupt, NULL);
	controller.lease = lease_new(controller.api, settings->namespace, LEASE_NAME, settings->identity);
	struct kube_watch *watch = kube_watch_new(controller.api, &spec);

	while (!controller.stopping)
		loop_wait(loop, step(&controller));

	log_info("stopping");
	kube_watch_free(watch);
	lease_free(controller.lease);
	kube_client_free(controller.api);
	json_decref(controller.due);
	event_free(terminate);
	event_free(interrupt);
	event_base_free(loop);
}
