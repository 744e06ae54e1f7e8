/* A one-shot timer on the event loop, set by instant rather than by delay. */
#pragma once

#include <event2/event.h>

#include "base/clock.h"

struct timer;

struct timer *timer_new(struct event_base *loop, void (*fire)(void *userdata), void *userdata);
void timer_free(struct timer *timer); /* also from within `fire`; NULL is fine */

/* Replaces the due time. A past instant fires on the next turn of the loop; NEVER disarms. */
void timer_set(struct timer *timer, usec_t due);

/* Like timer_set, but only ever brings the due time forward. */
void timer_advance(struct timer *timer, usec_t due);

/* A loop whose timers keep to the millisecond; libevent's default clock is up to 10 ms coarse. */
struct event_base *loop_new(void);

/* Runs the loop until something has happened, or until `due`. Not from one of its callbacks. */
void loop_wait(struct event_base *loop, usec_t due);
