/* What the parts of the fake NVML share. */
#pragma once

#include <time.h>

#include "nvml_api.h"

/* The kernel's words, each " name=value", and when it gave them on the monotonic clock. */
struct readings {
	long long taken_us;
	char text[4096];
};

/* A GPU as it was listed at init. The serial number is never reused, so a handle cannot reach a successor. */
struct nvml_device {
	unsigned serial, index, minor_number;
	unsigned domain, bus, slot;
	int node;
	struct readings readings;
};

/* What the kernel says of a GPU now. */
struct gpu_facts {
	unsigned device_id, subsystem_id;
	int compute_major, compute_minor, persistence;
	char uuid[NVML_UUID_SIZE], name[NVML_NAME_SIZE];
};

/* Every call on a device goes through one of these, and so meets its hang, fault or absence. */
int device_query(const struct nvml_device *device, struct gpu_facts *facts);
int device_set_persistence(const struct nvml_device *device, int enabled);
/* Asks the kernel only if its last answer is stale, so that a probe's many readings cost one round trip. */
int device_readings(struct nvml_device *device, struct readings *readings);

long long microseconds(clockid_t clock);
int copy_string(char *buffer, unsigned size, const char *value);
