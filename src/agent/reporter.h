/* Tells the cluster what the agent sees. It writes only where the API server's objects differ from that. */
#pragma once

#include "agent/context.h"
#include "model/claim.h"
#include "model/listing.h"

struct reporter;

struct report {
	const struct hardware *hardware;
	const struct bookings *usage;
	struct plugin_status plugin;
	const struct listing *listing; /* NULL if the Node's count is not ours to set */
};

struct reporter *reporter_new(const struct context *context);
void reporter_free(struct reporter *reporter);

usec_t reporter_step(struct reporter *reporter, const struct report *report, usec_t now);

/* Whether the last step found nothing left to write. */
bool reporter_is_done(const struct reporter *reporter);
