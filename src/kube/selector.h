/* Which nodes a pod may go to, by the scheduler's rules. */
#pragma once

#include "base/json.h"

/* Whether `labels` has every pair of `selector`. */
bool selector_matches(json_t *selector, const json_t *labels);

/* By its nodeSelector and its required node affinity. */
bool pod_spec_selects(const json_t *spec, const json_t *node);
