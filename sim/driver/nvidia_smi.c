/* A fake nvidia-smi: -L, and -i ID -pm 0|1. As with the real one, an NVML error is the exit status. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "link.h"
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

static int list_gpus(void *nvml)
{
	int status = NVML_SUCCESS;
	unsigned count = 0;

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
	return status;
}

/* This bypasses NVML's own call, which does not reach the persistence daemon. */
static int request_persistence(const char *uuid, bool enabled)
{
	struct reply reply;
	int link = link_open();

	if (link < 0)
		return NVML_DRIVER_NOT_LOADED;

	int status = link_call(link, &reply, "persistenced %d %s", enabled, uuid);
	close(link);
	return status < 0 ? NVML_UNKNOWN : status;
}

static int set_persistence(void *nvml, const char *id, bool enabled)
{
	char uuid[NVML_UUID_SIZE];
	struct nvml_device *device;

	int status = strchr(id, ':') ? LOAD_FUNCTION(nvml, nvmlDeviceGetHandleByPciBusId_v2)(id, &device)
	                             : LOAD_FUNCTION(nvml, nvmlDeviceGetHandleByUUID)(id, &device);
	if (status == NVML_SUCCESS)
		status = LOAD_FUNCTION(nvml, nvmlDeviceGetUUID)(device, uuid, sizeof(uuid));
	if (status == NVML_SUCCESS)
		status = request_persistence(uuid, enabled);

	if (status == NVML_SUCCESS)
		printf("%s persistence mode for GPU %s.\nAll done.\n", enabled ? "Enabled" : "Disabled", id);
	else if (status == NVML_NOT_FOUND)
		puts("No devices were found");
	else
		printf("Unable to set persistence mode for GPU %s: %s\n", id,
		       LOAD_FUNCTION(nvml, nvmlErrorString)(status));
	return status;
}

static const char *option_value(int argc, char **argv, const char *option)
{
	for (int i = 1; i + 1 < argc; i += 2)
		if (strcmp(argv[i], option) == 0)
			return argv[i + 1];
	return "";
}

int main(int argc, char **argv)
{
	const char *id = option_value(argc, argv, "-i"), *mode = option_value(argc, argv, "-pm");
	bool lists = argc == 1 || (argc == 2 && strcmp(argv[1], "-L") == 0);
	bool sets = argc == 5 && *id && (strcmp(mode, "0") == 0 || strcmp(mode, "1") == 0);

	if (!lists && !sets)
		errx(NVML_INVALID_ARGUMENT, "the simulated nvidia-smi knows only -L and -i ID -pm 0|1");

	void *nvml = load_library("libnvidia-ml.so.1");
	int status = LOAD_FUNCTION(nvml, nvmlInit_v2)();
	if (status != NVML_SUCCESS) {
		printf("Failed to initialize NVML: %s\n", LOAD_FUNCTION(nvml, nvmlErrorString)(status));
		return status;
	}
	status = lists ? list_gpus(nvml) : set_persistence(nvml, id, *mode == '1');
	LOAD_FUNCTION(nvml, nvmlShutdown)();
	return status;
}
