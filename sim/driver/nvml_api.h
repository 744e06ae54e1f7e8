/* The part of NVML's interface that the simulator implements. */
#pragma once

enum nvml_status {
	NVML_SUCCESS = 0,
	NVML_UNINITIALIZED = 1,
	NVML_INVALID_ARGUMENT = 2,
	NVML_NOT_SUPPORTED = 3,
	NVML_NO_PERMISSION = 4,
	NVML_NOT_FOUND = 6,
	NVML_INSUFFICIENT_SIZE = 7,
	NVML_DRIVER_NOT_LOADED = 9,
	NVML_TIMEOUT = 10,
	NVML_GPU_IS_LOST = 15,
	NVML_RESET_REQUIRED = 16,
	NVML_OPERATING_SYSTEM = 17,
	NVML_VERSION_MISMATCH = 18,
	NVML_IN_USE = 19,
	NVML_UNKNOWN = 999,
};

enum {
	NVML_UUID_SIZE = 96,
	NVML_NAME_SIZE = 96
};

struct nvml_device;
struct nvml_event_set;

struct nvml_pci_info {
	char bus_id_legacy[16];
	unsigned domain, bus, device, device_id, subsystem_id;
	char bus_id[32];
};

struct nvml_memory {
	unsigned long long total, free, used;
};

int nvmlInit_v2(void);
int nvmlInitWithFlags(unsigned flags);
int nvmlShutdown(void);
const char *nvmlErrorString(int status);
int nvmlSystemGetDriverVersion(char *version, unsigned size);
int nvmlSystemGetCudaDriverVersion(int *version);

int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device);
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, struct nvml_device **device);
int nvmlDeviceGetHandleByUUID(const char *uuid, struct nvml_device **device);

int nvmlDeviceGetUUID(struct nvml_device *device, char *uuid, unsigned size);
int nvmlDeviceGetName(struct nvml_device *device, char *name, unsigned size);
int nvmlDeviceGetIndex(struct nvml_device *device, unsigned *index);
int nvmlDeviceGetMinorNumber(struct nvml_device *device, unsigned *minor_number);
int nvmlDeviceGetPciInfo_v2(struct nvml_device *device, struct nvml_pci_info *pci);
int nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci_info *pci);
int nvmlDeviceGetMemoryInfo(struct nvml_device *device, struct nvml_memory *memory);
int nvmlDeviceGetCudaComputeCapability(struct nvml_device *device, int *major_version, int *minor_version);
int nvmlDeviceGetPersistenceMode(struct nvml_device *device, int *enabled);
int nvmlDeviceSetPersistenceMode(struct nvml_device *device, int enabled);
int nvmlDeviceGetMigMode(struct nvml_device *device, unsigned *current, unsigned *pending);
int nvmlDeviceGetNvLinkState(struct nvml_device *device, unsigned link, int *active);
int nvmlDeviceGetTopologyCommonAncestor(struct nvml_device *first, struct nvml_device *second, int *level);

int nvmlDeviceQueryDrainState(struct nvml_pci_info *pci, int *draining);
int nvmlDeviceModifyDrainState(struct nvml_pci_info *pci, int draining);
int nvmlDeviceRemoveGpu_v2(struct nvml_pci_info *pci, int remove_from_bus, int shut_link_down);

int nvmlDeviceGetSupportedEventTypes(struct nvml_device *device, unsigned long long *types);
int nvmlDeviceRegisterEvents(struct nvml_device *device, unsigned long long types,
                             struct nvml_event_set *set);
int nvmlEventSetCreate(struct nvml_event_set **set);
int nvmlEventSetWait_v2(struct nvml_event_set *set, void *event, unsigned timeout_ms);
int nvmlEventSetFree(struct nvml_event_set *set);
