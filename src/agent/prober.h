/* Runs one probe at a time, and keeps track of those that were killed but are stuck in the driver. */
#pragma once

#include "agent/context.h"

struct prober;

/* `on_probed` is called once a probe's findings are in `hardware`. */
struct prober *prober_new(const struct context *context, struct hardware *hardware,
                          void (*on_probed)(bool all_well, void *userdata), void *userdata);
void prober_free(struct prober *prober);

usec_t prober_step(struct prober *prober, usec_t now);
