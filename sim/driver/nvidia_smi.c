/* A fake nvidia-smi that knows only -L. As with the real one, an NVML error is the exit status. */
#include <stdio.h>
#include <string.h>

#include "load.h"
#include "nvml_api.h"

static int print_gpu(void *nvml, unsigned index)
{
	char name[NVML_NAME_SIZE], uuid[NVML_UUID_SIZE];
	struct nvml_device *device;

	int status = LOAD_FUNCTION(nvml, nvmlDeviceGetHandleByIndex_v2)(index, &device);
	if (status == NVML_SUCCESS)
		status = LOAD_FUNCTION(nvml, nvmlDeviceGetName)(device, name, sizeof(name));
	if (status == NVML_SUCCESS)
		status = LOAD_FUNCTION(nvml, nvmlDeviceGetUUID)(device, uuid, sizeof(uuid));

	if (status == NVML_SUCCESS)
		printf("GPU %u: %s (UUID: %s)\n", index, name, uuid);
	else
		printf("Unable to determine the device handle for GPU %u: %s\n", index,
		       LOAD_FUNCTION(nvml, nvmlErrorString)(status));
	return status;
}

int main(int argc, char **argv)
{
	unsigned count = 0;

	if (argc > 2 || (argc == 2 && strcmp(argv[1], "-L") != 0))
		errx(NVML_INVALID_ARGUMENT, "the simulated nvidia-smi knows only -L");

	void *nvml = load_library("libnvidia-ml.so.1");
	int status = LOAD_FUNCTION(nvml, nvmlInit_v2)();
	if (status != NVML_SUCCESS) {
		printf("Failed to initialize NVML: %s\n", LOAD_FUNCTION(nvml, nvmlErrorString)(status));
		return status;
	}

	LOAD_FUNCTION(nvml, nvmlDeviceGetCount_v2)(&count);
	if (count == 0) {
		puts("No devices found.");
		status = NVML_NOT_FOUND;
	}
	for (unsigned index = 0; index < count; index++) {
		int gpu_status = print_gpu(nvml, index);

		if (gpu_status != NVML_SUCCESS)
			status = gpu_status;
	}
	LOAD_FUNCTION(nvml, nvmlShutdown)();
	return status;
}
