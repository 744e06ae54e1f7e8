#include "base/timer.h"

#include "base/alloc.h"

struct timer {
	struct event *event;
	usec_t due;
	void (*fire)(void *userdata);
	void *userdata;
};

static void on_due(evutil_socket_t fd, short what, void *userdata)
{
	struct timer *timer = userdata;

	timer->due = NEVER;
	timer->fire(timer->userdata);
}

struct timer *timer_new(struct event_base *loop, void (*fire)(void *userdata), void *userdata)
{
	struct timer *timer = NEW(struct timer);

	*timer = (struct timer){ must(evtimer_new(loop, on_due, timer)), NEVER, fire, userdata };
	return timer;
}

void timer_free(struct timer *timer)
{
	if (!timer)
		return;
	event_free(timer->event);
	free(timer);
}

void timer_set(struct timer *timer, usec_t due)
{
	timer->due = due;
	if (due == NEVER) {
		evtimer_del(timer->event);
		return;
	}
	usec_t now = clock_now();
	usec_t delay = MAX(due, now) - now;
	evtimer_add(timer->event, (&(struct timeval){ delay / SECOND, delay % SECOND }));
}

void timer_advance(struct timer *timer, usec_t due)
{
	if (due < timer->due)
		timer_set(timer, due);
}

struct event_base *loop_new(void)
{
	struct event_config *config = must(event_config_new());

	event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
	struct event_base *loop = must(event_base_new_with_config(config));
	event_config_free(config);
	return loop;
}

static void do_nothing(void *userdata)
{
}

void loop_wait(struct event_base *loop, usec_t due)
{
	struct timer *alarm = timer_new(loop, do_nothing, NULL);

	timer_set(alarm, due);
	event_base_loop(loop, EVLOOP_ONCE);
	timer_free(alarm);
}
