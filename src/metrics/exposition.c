#include "metrics/exposition.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"

#define LONGEST_VALUE 255
#define LARGEST_EXACT 9e18

static void escape(char *to, const char *from, bool quotes_too)
{
	for (; *from; from++) {
		if (*from == '\\' || (*from == '"' && quotes_too))
			*to++ = '\\';
		*to++ = *from;
	}
	*to = '\0';
}

void labels_add(struct labels *labels, const char *name, const char *value)
{
	char clean[LONGEST_VALUE + 1], escaped[2 * sizeof(clean)];
	size_t length = strlen(labels->text);

	TEXT_COPY(clean, value);
	escape(escaped, text_sanitize(clean), true);
	if (!text_format(labels->text + length, sizeof(labels->text) - length, "%s%s=\"%s\"",
	                 length ? "," : "", name, escaped))
		labels->text[length] = '\0';
}

struct labels labels_with(const struct labels *labels, const char *name, const char *value)
{
	struct labels more = *labels;

	labels_add(&more, name, value);
	return more;
}

static void begin_sample(struct family *family, const char *suffix, const struct labels *labels)
{
	if (!family->begun) {
		char clean[512], escaped[2 * sizeof(clean)];

		TEXT_COPY(clean, family->help);
		escape(escaped, text_sanitize(clean), false);
		fprintf(family->stream, "# HELP %s %s\n# TYPE %s %s\n", family->name, escaped, family->name,
		        family->type);
		family->begun = true;
	}
	if (labels && labels->text[0])
		fprintf(family->stream, "%s%s{%s} ", family->name, suffix, labels->text);
	else
		fprintf(family->stream, "%s%s ", family->name, suffix);
}

void family_add_float(struct family *family, const struct labels *labels, double value)
{
	begin_sample(family, "", labels);
	fprintf(family->stream, "%f\n", value);
}

void family_add(struct family *family, const struct labels *labels, double value)
{
	if (!(value > -LARGEST_EXACT && value < LARGEST_EXACT) || value != (double)(int64_t)value) {
		family_add_float(family, labels, value);
		return;
	}
	begin_sample(family, "", labels);
	fprintf(family->stream, "%" PRId64 "\n", (int64_t)value);
}

void family_add_histogram(struct family *family, const struct labels *labels,
                          const struct histogram *histogram)
{
	static const double bounds[HISTOGRAM_BUCKETS] = HISTOGRAM_BOUNDS;

	for (int i = 0; i <= HISTOGRAM_BUCKETS; i++) {
		char bound[16] = "+Inf";

		if (i < HISTOGRAM_BUCKETS)
			TEXT_FORMAT(bound, "%g", bounds[i]);
		struct labels bucket = labels_with(labels, "le", bound);
		begin_sample(family, "_bucket", &bucket);
		fprintf(family->stream, "%" PRIu64 "\n",
		        i < HISTOGRAM_BUCKETS ? histogram->at_most[i] : histogram->count);
	}
	begin_sample(family, "_sum", labels);
	fprintf(family->stream, "%f\n", histogram->sum);
	begin_sample(family, "_count", labels);
	fprintf(family->stream, "%" PRIu64 "\n", histogram->count);
}

void exposition_add_build_info(FILE *stream, const struct labels *labels, const char *role)
{
	struct labels all = labels_with(labels, "version", GPUSTEWARD_VERSION);

	labels_add(&all, "role", role);
	family_add(
		&(struct family){ stream, "gpusteward_build_info", "gauge", "The version that is running." },
		&all, 1);
}

/* Works in place. Returns what follows the closing brace, or NULL. */
static char *parse_labels(char *at, json_t *labels)
{
	while (*at != '}') {
		char *name = at + (*at == ','), *value = strstr(name, "=\""), *end;

		if (!value)
			return NULL;
		*value = '\0';
		for (at = end = value += 2; *at != '"'; at++) {
			at += *at == '\\';
			if (!*at)
				return NULL;
			*end++ = *at;
		}
		at++;
		*end = '\0';
		json_object_set_new(labels, name, json_text(value));
	}
	return at + 1;
}

json_t *exposition_parse(const char *text, const char *prefix)
{
	CLEANUP(freep) char *copy = xstrdup(text);
	json_t *samples = must(json_array());
	char *rest = NULL;

	for (char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		if (!text_after(line, prefix))
			continue;

		CLEANUP(json_decrefp) json_t *labels = must(json_object());
		size_t length = strcspn(line, "{ ");
		char *number = line[length] == '{' ? parse_labels(line + length + 1, labels) : line + length,
		     *end = NULL;
		double value = number ? strtod(number, &end) : 0;

		if (number && end != number)
			json_array_append_new(samples, json_pack("{ss# sO sf}", "name", line, (int)length,
			                                         "labels", labels, "value", value));
	}
	return samples;
}
