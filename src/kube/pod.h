#pragma once

#include "base/json.h"
#include "model/usage.h"

#define PODS_PATH "/api/v1/pods"

struct pod_name pod_name(const json_t *pod);

/* A pod that is being deleted has not ended: its containers may still run. */
bool pod_has_ended(const json_t *pod);
