/* The NVML functions that we call. They are apart from their types so that a test can swap in NVIDIA's. */
#pragma once

/* clang-format off */

/* X(required, member, symbol, result, parameters). Old drivers lack some; only identity is required. */
#define NVML_FUNCTIONS(X) \
	X(true, init, nvmlInit_v2, enum nvml_code, (void)) \
	X(true, shutdown, nvmlShutdown, enum nvml_code, (void)) \
	X(true, find, nvmlDeviceGetHandleByPciBusId_v2, enum nvml_code, (const char *, struct nvml_device **)) \
	X(true, get_uuid, nvmlDeviceGetUUID, enum nvml_code, (struct nvml_device *, char *, unsigned)) \
	X(false, init_with_flags, nvmlInitWithFlags, enum nvml_code, (unsigned)) \
	X(false, get_name, nvmlDeviceGetName, enum nvml_code, (struct nvml_device *, char *, unsigned)) \
	X(false, get_memory, nvmlDeviceGetMemoryInfo, enum nvml_code, \
	  (struct nvml_device *, struct nvml_memory *)) \
	X(false, get_persistence, nvmlDeviceGetPersistenceMode, enum nvml_code, \
	  (struct nvml_device *, enum nvml_switch *)) \
	X(false, set_persistence, nvmlDeviceSetPersistenceMode, enum nvml_code, \
	  (struct nvml_device *, enum nvml_switch)) \
	X(false, get_drain, nvmlDeviceQueryDrainState, enum nvml_code, (struct nvml_pci *, enum nvml_switch *)) \
	X(false, set_drain, nvmlDeviceModifyDrainState, enum nvml_code, (struct nvml_pci *, enum nvml_switch)) \
	X(false, remove, nvmlDeviceRemoveGpu_v2, enum nvml_code, \
	  (struct nvml_pci *, enum nvml_gpu_fate, enum nvml_link_fate)) \
	X(false, explain, nvmlErrorString, const char *, (enum nvml_code))

/* clang-format on */
