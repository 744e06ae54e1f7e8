/* Counts and durations for the metrics, derived by watching the inventory change. */
#pragma once

#include "base/histogram.h"
#include "model/phase.h"

struct tally {
	uint64_t xids[ACTION_REPLACE + 1];
	struct histogram bringups, detaches;
	bool has_begun; /* what was there at the start did not arrive */
};

void tally_observe(struct tally *tally, struct hardware *hardware, usec_t now);

/* Whether the GPU's readings may be served. `interval` is the time between probes. */
bool gpu_has_fresh_readings(const struct gpu *gpu, usec_t interval, usec_t now);
