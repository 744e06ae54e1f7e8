/* The -o flag. */
#pragma once

#include "base/json.h"

enum output_format {
	OUTPUT_TABLE,
	OUTPUT_WIDE,
	OUTPUT_JSON,
	OUTPUT_YAML,
};

/* clang-format off */
#define OUTPUT_FLAG(format) { "output", 'o', "table|wide|json|yaml", "how to print", .choice = &(format) }
/* clang-format on */

bool output_is_for_people(enum output_format format);

/* Prints JSON or YAML. */
void output_document(enum output_format format, const json_t *document);

/* Only on a terminal, and not if NO_COLOR asks. */
bool output_has_colour(void);
