/* The part of NVIDIA's management library that we use. Only a child may load it. */
#pragma once

#include "base/error.h"
#include "host/nvidia/nvml_functions.h"

/* A test holds these declarations against NVIDIA's header. */

enum nvml_code {
	NVML_OK = 0,
	NVML_NOT_SUPPORTED = 3,
	NVML_DRIVER_NOT_LOADED = 9,
	NVML_LIBRARY_NOT_FOUND = 12,
	NVML_FUNCTION_NOT_FOUND = 13,
	NVML_GPU_IS_LOST = 15,
	NVML_VERSION_MISMATCH = 18,
	NVML_IN_USE = 19,
};

enum nvml_switch {
	NVML_OFF = 0,
	NVML_ON = 1,
};

#define NVML_NO_GPUS_IS_FINE 1U
#define NVML_TEXT_SIZE 96 /* for a UUID or a name */

struct nvml_device;

enum nvml_gpu_fate {
	NVML_KEEP_GPU = 0,
};

enum nvml_link_fate {
	NVML_KEEP_LINK = 0,
};

struct nvml_pci {
	char legacy_bus_id[16];
	unsigned domain, bus, device, device_id, subsystem_id;
	char bus_id[32];
};

struct nvml_memory {
	unsigned long long total, free, used;
};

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
