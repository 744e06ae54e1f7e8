/* Faults as JSON: whole for the state file, and in brief for a GPU's status. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "model/faults.h"

json_t *faults_to_json(const struct faults *faults); /* NULL if there are none */

/* `json` may be NULL. On failure, `faults` is left empty. */
int faults_from_json(const json_t *json, struct faults *faults, struct error *err);

json_t *fault_summary(const struct fault *fault);
