/* What the two halves of the fake NVML share. */
#pragma once

#include "nvml_api.h"

/* A GPU as it was listed at init. The serial number is never reused, so a handle cannot reach a successor. */
struct nvml_device {
	unsigned serial, index, minor_number;
	unsigned domain, bus, slot;
	int node;
};

/* What the kernel says of a GPU now. */
struct gpu_facts {
	unsigned device_id, subsystem_id, memory_mib;
	int compute_major, compute_minor, persistence;
	char uuid[NVML_UUID_SIZE], name[NVML_NAME_SIZE];
};

/* Every call on a device goes through one of these, and so meets its hang, fault or absence. */
int device_query(const struct nvml_device *device, struct gpu_facts *facts);
int device_set_persistence(const struct nvml_device *device, int enabled);

int copy_string(char *buffer, unsigned size, const char *value);
