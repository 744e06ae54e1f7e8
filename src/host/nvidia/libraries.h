/* The driver's user-space files. NVIDIA keeps no list of them, but each name ends in the version. */
#pragma once

#include "base/file.h"
#include "model/survey.h"

/* The file behind libnvidia-ml.so.1, relative to `root`; "" if there is none. */
struct path nvidia_find_nvml(const char *root);

/* "580.65.06" from ".../libcuda.so.580.65.06"; "" from ".../libcuda.so.1". */
const char *nvidia_library_version(const char *path);

/* Fills in `driver->files`: what a pod needs if no container toolkit brings it. */
void nvidia_list_files(const char *host_root, struct driver *driver);
