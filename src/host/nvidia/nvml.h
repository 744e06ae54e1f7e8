/* The part of NVIDIA's management library that we use. Only the probe, a child, may load it. */
#pragma once

#include "base/error.h"

/* A test holds these declarations against NVIDIA's header. */

enum nvml_code {
	NVML_OK = 0,
	NVML_NO_PERMISSION = 4,
	NVML_DRIVER_NOT_LOADED = 9,
	NVML_LIBRARY_NOT_FOUND = 12,
	NVML_FUNCTION_NOT_FOUND = 13,
	NVML_GPU_IS_LOST = 15,
	NVML_VERSION_MISMATCH = 18,
};

enum nvml_switch {
	NVML_OFF = 0,
	NVML_ON = 1,
};

#define NVML_TEXT_SIZE 96 /* for a UUID or a name */

struct nvml_device;

struct nvml_memory {
	unsigned long long total, free, used;
};

/* X(required, member, symbol, result, parameters). Old drivers lack some; only identity is required. */
#define NVML_FUNCTIONS(X)                                                                                    \
	X(true, init, nvmlInit_v2, enum nvml_code, (void))                                                   \
	X(true, shutdown, nvmlShutdown, enum nvml_code, (void))                                              \
	X(true, find, nvmlDeviceGetHandleByPciBusId_v2, enum nvml_code,                                      \
	  (const char *, struct nvml_device **))                                                             \
	X(true, get_uuid, nvmlDeviceGetUUID, enum nvml_code, (struct nvml_device *, char *, unsigned))       \
	X(false, get_name, nvmlDeviceGetName, enum nvml_code, (struct nvml_device *, char *, unsigned))      \
	X(false, get_memory, nvmlDeviceGetMemoryInfo, enum nvml_code,                                        \
	  (struct nvml_device *, struct nvml_memory *))                                                      \
	X(false, get_persistence, nvmlDeviceGetPersistenceMode, enum nvml_code,                              \
	  (struct nvml_device *, enum nvml_switch *))                                                        \
	X(false, set_persistence, nvmlDeviceSetPersistenceMode, enum nvml_code,                              \
	  (struct nvml_device *, enum nvml_switch))                                                          \
	X(false, explain, nvmlErrorString, const char *, (enum nvml_code))

struct nvml {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define DECLARE(required, member, symbol, result, parameters) result(*member) parameters;
	NVML_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* The library stays loaded until the process ends. Optional members may be NULL. */
int nvml_load(const char *path, struct nvml *nvml, struct error *err);

/* "nvmlInit failed with error 9 (Driver Not Loaded)" */
struct error nvml_describe(const struct nvml *nvml, const char *call, enum nvml_code code);
