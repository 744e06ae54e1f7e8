/* Reading jansson trees without a NULL check at every level. Paths are keys joined by dots. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/macro.h"

/* jansson supplies json_decrefp, for CLEANUP. */

/* Borrowed; NULL if any level is missing. */
json_t *json_at(const json_t *root, const char *path);

/* "" if there is no string at `path`. */
const char *json_text_at(const json_t *root, const char *path);

/* `fallback` if the string at `path` is missing or empty. */
const char *json_text_or(const json_t *root, const char *path, const char *fallback);

bool json_same_at(const json_t *a, const json_t *b, const char *path); /* as strings */

/* The first object in `array` whose string at `path` equals `value`, or NULL. */
json_t *json_find(const json_t *array, const char *path, const char *value);

/* A string from text that need not be clean: see text_sanitize. */
json_t *json_text(const char *text);

/* Sets `key` to json_text(text), unless the text is empty. */
void json_set_text(json_t *object, const char *key, const char *text);

/* Sets `key` to true, or leaves it out. */
void json_set_flag(json_t *object, const char *key, bool flag);

/* The object at `path`, made if need be. Borrowed. */
json_t *json_ensure(json_t *root, const char *path);

/* A new tree that shares the values at these paths with `root`. */
json_t *json_pick(const json_t *root, const char *const *paths, size_t count);

/* The merge patch that turns `before` into `after`. Either may be NULL. */
json_t *json_difference(const json_t *before, const json_t *after);

/* Compact, and the same for equal trees. The caller frees it. */
char *json_canonical(const json_t *value);
