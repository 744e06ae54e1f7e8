/* The driver's part in a release. Each function loads NVML, so a child may call only one of them. */
#pragma once

#include "host/steps.h"

/* Turns persistence mode off and the drain state on. A driver that cannot do so is no obstacle. */
void nvidia_fence(const struct step_request *request, struct step_report *report);

/* Asks whether the GPU has users that no process shows. */
void nvidia_ask_verdict(const struct step_request *request, struct step_report *report);

/* Undoes nvidia_fence, as far as the GPU's marks say. */
void nvidia_restore(const struct step_request *request, struct step_report *report);

bool nvidia_modeset_is_on(const char *host_root);
