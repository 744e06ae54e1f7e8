/* Keeps `struct hardware` true: surveys the host, loads the modules, has GPUs probed, tends the links. */
#pragma once

#include "agent/context.h"

struct discovery;

int discovery_open(const struct context *context, struct hardware *hardware, struct discovery **out,
                   struct error *err);
void discovery_close(struct discovery *discovery);

usec_t discovery_step(struct discovery *discovery, usec_t now);

/* Until the first survey, `hardware` holds only what the state file remembered. */
bool discovery_has_surveyed(const struct discovery *discovery);
