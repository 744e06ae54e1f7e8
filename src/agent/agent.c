#include "agent/agent.h"

#include <signal.h>

#include "agent/discovery.h"
#include "agent/offering.h"
#include "agent/reporter.h"
#include "agent/store.h"
#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"

/* The first survey takes milliseconds. Should it hang, a restarted kubelet must still find us in time. */
#define SURVEY_PATIENCE (100 * MSEC)
#define FAREWELL_PATIENCE (2 * SECOND)

struct agent {
	struct context context;
	struct agent_state state;
	struct store *store;
	struct discovery *discovery;
	struct offering *offering;
	struct reporter *reporter;
	usec_t started_at;

	/* Once told to stop: */
	usec_t exit_at;
	struct bookings last_usage;
	bool was_serving;
};

static usec_t forget_lost_gpus(struct agent *agent, usec_t now)
{
	struct inventory *inventory = &agent->state.hardware.inventory;
	usec_t due = NEVER;

	for (size_t i = inventory->count; i-- > 0;) {
		struct gpu *gpu = &inventory->gpus[i];
		usec_t forget_at = inventory_forget_at(inventory, gpu);

		if (bookings_include(offering_usage(agent->offering), gpu_id(gpu)))
			continue;
		if (now >= forget_at)
			inventory_remove(inventory, gpu);
		else
			due = earliest(due, forget_at);
	}
	return due;
}

static usec_t step_running(struct agent *agent, usec_t now)
{
	usec_t due = discovery_step(agent->discovery, now);
	bool surveyed = discovery_has_surveyed(agent->discovery);

	if (!surveyed && now < agent->started_at + SURVEY_PATIENCE)
		return earliest(due, agent->started_at + SURVEY_PATIENCE);
	due = earliest(due, offering_step(agent->offering, now));
	if (!surveyed)
		return due;
	due = earliest(due, forget_lost_gpus(agent, now));
	due = earliest(due, store_step(agent->store, &agent->state, now));

	struct report report = {
		.hardware = &agent->state.hardware,
		.usage = offering_usage(agent->offering),
		.plugin = offering_status(agent->offering),
		.listing = offering_listing(agent->offering),
	};
	return earliest(due, reporter_step(agent->reporter, &report, now));
}

/* The kubelet would take up to 10 s to say that nothing is allocatable, and reject pods meanwhile. */
static usec_t step_stopping(struct agent *agent, usec_t now)
{
	static const struct listing nothing = { 0 };
	struct report report = {
		.hardware = &agent->state.hardware,
		.usage = &agent->last_usage,
		.plugin = { PLUGIN_STOPPED,
		            "The gpusteward agent was stopped, so what it last reported may be out of "
		            "date. Unless that was meant, check its pod or service." },
		.listing = agent->was_serving ? &nothing : NULL,
	};
	bool surveyed = discovery_has_surveyed(agent->discovery);
	usec_t due = surveyed ? reporter_step(agent->reporter, &report, now) : NEVER;

	if (!surveyed || reporter_is_done(agent->reporter) || now >= agent->exit_at)
		event_base_loopbreak(agent->context.loop);
	return earliest(due, agent->exit_at);
}

static void on_wake(void *userdata)
{
	struct agent *agent = userdata;
	usec_t now = clock_now();

	timer_advance(agent->context.wake,
	              agent->offering ? step_running(agent, now) : step_stopping(agent, now));
}

static void on_stop_signal(evutil_socket_t number, short what, void *userdata)
{
	struct agent *agent = userdata;

	if (!agent->offering)
		return;
	log_info("stopping; pods that have a GPU keep it");
	const struct bookings *usage = offering_usage(agent->offering);
	FOR_EACH(booking, usage->items, usage->count)
		bookings_add(&agent->last_usage, booking->gpu, &booking->pod);
	agent->was_serving = offering_listing(agent->offering);
	agent->exit_at = clock_now() + FAREWELL_PATIENCE;
	offering_free(MOVE(agent->offering));
	agent_wake(&agent->context);
}

static void serve(struct agent *agent)
{
	struct context *context = &agent->context;
	struct event *terminate = must(evsignal_new(context->loop, SIGTERM, on_stop_signal, agent));
	struct event *interrupt = must(evsignal_new(context->loop, SIGINT, on_stop_signal, agent));

	log_info("gpusteward %s is looking after the GPUs of node %s", GPUSTEWARD_VERSION,
	         context->settings->node_name);
	signal(SIGPIPE, SIG_IGN);
	event_add(terminate, NULL);
	event_add(interrupt, NULL);
	agent->offering = offering_new(context, &agent->state.hardware, &agent->state.claim);
	agent->reporter = reporter_new(context);
	agent->started_at = clock_now();
	agent_wake(context);

	event_base_dispatch(context->loop);

	reporter_free(agent->reporter);
	offering_free(agent->offering);
	bookings_clear(&agent->last_usage);
	event_free(terminate);
	event_free(interrupt);
}

int agent_run(const struct agent_settings *settings, struct kube_config *config, struct error *err)
{
	CLEANUP(freep) struct agent *agent = NEW(struct agent);
	struct context *context = &agent->context;

	context->settings = settings;
	context->loop = loop_new();
	context->wake = timer_new(context->loop, on_wake, agent);
	context->api = kube_client_new(context->loop, config, false);

	int r = store_open(settings, &agent->state, &agent->store, err);
	if (r == 0) {
		r = discovery_open(context, &agent->state.hardware, &agent->discovery, err);
		if (r == 0) {
			serve(agent);
			discovery_close(agent->discovery);
		}
		store_close(agent->store);
	}

	kube_client_free(context->api);
	timer_free(context->wake);
	event_base_free(context->loop);
	return r;
}
