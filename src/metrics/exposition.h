/* Prometheus's text format, written and read. Whatever goes into a label stays text. */
#pragma once

#include "base/histogram.h"
#include "base/json.h"

struct labels {
	char text[2048]; /* as between the braces */
};

/* A value is cut at 255 bytes. A label that no longer fits is left out. */
void labels_add(struct labels *labels, const char *name, const char *value);
struct labels labels_with(const struct labels *labels, const char *name, const char *value);

/* The heading is written with the first sample, so that a family without any is absent. */
struct family {
	FILE *stream;
	const char *name, *type, *help;
	bool begun;
};

/* Whole numbers are written plainly, and others with six decimals. `labels` may be NULL. */
void family_add(struct family *family, const struct labels *labels, double value);
void family_add_float(struct family *family, const struct labels *labels, double value);
void family_add_histogram(struct family *family, const struct labels *labels,
                          const struct histogram *histogram);

/* For every role. */
void exposition_add_build_info(FILE *stream, const struct labels *labels, const char *role);

/* A new array of {name, labels, value} for each sample whose name begins so. Malformed lines are skipped. */
json_t *exposition_parse(const char *text, const char *prefix);
