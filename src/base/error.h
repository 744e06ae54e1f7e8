/*
 * A failing function returns a negative errno and leaves one line for a person in a `struct error`.
 * Callers add what they were doing on the way up.
 */
#pragma once

#include "base/macro.h"

struct error {
	char text[512];
};

/* Sets the text and returns `code`. */
int error_set(struct error *err, int code, const char *format, ...) PRINTF(3);

/* Sets "text: <what errno means>" and returns -errno. */
int error_errno(struct error *err, const char *format, ...) PRINTF(2);

/* Puts "text: " before what is there and returns `code`. */
int error_wrap(struct error *err, int code, const char *format, ...) PRINTF(3);
