/*
 * A fake libcuda.so.1. A workload's pod has no line to the simulated kernel, so this goes by the device
 * nodes that it was given, and holds them until the process ends.
 */
#include <stdbool.h>

#include "cuda_api.h"
#include "device_node.h"
#include "version.h"

static int device_count;

static bool hold_unified_memory_node(void)
{
	struct stat node;

	return fstat(open("/dev/nvidia-uvm", O_PATH | O_CLOEXEC), &node) == 0 && S_ISCHR(node.st_mode);
}

int cuInit(unsigned flags)
{
	if (flags != 0)
		return CUDA_INVALID_VALUE;
	if (device_count > 0)
		return CUDA_SUCCESS;
	if (device_node_hold(NVIDIA_CONTROL_MINOR) < 0)
		return CUDA_NO_DEVICE;
	if (!hold_unified_memory_node())
		return CUDA_UNKNOWN;
	for (unsigned minor_number = 0; minor_number < NVIDIA_GPU_MINORS; minor_number++)
		if (device_node_hold(minor_number) >= 0)
			device_count++;
	return device_count > 0 ? CUDA_SUCCESS : CUDA_NO_DEVICE;
}

int cuDeviceGetCount(int *count)
{
	*count = device_count;
	return device_count > 0 ? CUDA_SUCCESS : CUDA_NOT_INITIALIZED;
}

int cuDriverGetVersion(int *version)
{
	*version = driver_cuda_version();
	return CUDA_SUCCESS;
}

const char *gpusimDriverVersion(void)
{
	return driver_version;
}
