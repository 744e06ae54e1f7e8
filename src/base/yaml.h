/* YAML to and from jansson trees. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Parses one document. An empty one gives JSON null. Errors name the line. */
int yaml_to_json(const char *data, size_t size, json_t **out, struct error *err);

/* Writes `value` as kubectl -o yaml would: block style, quoting strings that would read as another type. */
void yaml_write(FILE *stream, const json_t *value);
