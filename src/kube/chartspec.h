/* Carrying a change of the chart's values into a GPUPolicy that has been edited since. */
#pragma once

#include "base/json.h"

#define CHART_SPEC_ANNOTATION "gpusteward.io/chart-spec"

/* A new spec: `live`, with just the changes from `before` to `after`. Pools are matched by name. */
json_t *chart_spec_merge(const json_t *live, const json_t *before, const json_t *after);
