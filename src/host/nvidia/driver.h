/* Finds the NVIDIA driver on the host by its files. It neither loads nor calls it. */
#pragma once

#include "model/survey.h"

/* `only_root` is where to look, or NULL for the usual places. `driver` must be zeroed. */
void nvidia_driver_find(const char *host_root, const char *only_root, struct driver *driver);
