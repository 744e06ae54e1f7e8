/* Durations, counted as Prometheus wants them. It starts as zeroes. */
#pragma once

#include "base/clock.h"

#define HISTOGRAM_BOUNDS                                                                                     \
	{                                                                                                    \
		0.1, 0.5, 1, 5, 15, 60, 180, 300, 600, 1200                                                  \
	} /* in seconds */
#define HISTOGRAM_BUCKETS 10

struct histogram {
	uint64_t at_most[HISTOGRAM_BUCKETS], count;
	double sum;
};

static inline void histogram_observe(struct histogram *histogram, usec_t duration)
{
	static const double bounds[HISTOGRAM_BUCKETS] = HISTOGRAM_BOUNDS;
	double seconds = (double)duration / SECOND;

	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
		histogram->at_most[i] += seconds <= bounds[i];
	histogram->count++;
	histogram->sum += seconds;
}
