/* What the model needs to know of a node, from its Node and its GPUNode. The results borrow from both. */
#pragma once

#include "base/json.h"
#include "model/census.h"
#include "model/platform.h"

/* `gpunode` may be NULL. `due` is brought forward to when time alone would change the result. */
struct census census_take(const json_t *node, const json_t *gpunode, time_t now, time_t *due);

struct node_identity node_identity(const json_t *node);
