/*
 * A fake nvidia-smi: -L, -i ID -pm 0|1, and -i ID -r. As with the real one, an NVML error is the exit
 * status.
 */
#include <getopt.h>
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

/* The kernel looks the ID up, since NVML gives no handle for a GPU that is waiting for its reset. */
static int reset(void *nvml, const char *id)
{
	const int other_error = 255;
	struct reply bus_id = { "" };
	int link = link_open();

	if (link < 0)
		return NVML_DRIVER_NOT_LOADED;

	int status = link_call(link, &bus_id, "reset %s", id);
	close(link);
	switch (status) {
	case NVML_SUCCESS:
		printf("GPU %s was successfully reset.\nAll done.\n", bus_id.text);
		return status;
	case NVML_NOT_FOUND:
		puts("No devices were found");
		return status;
	case NVML_NOT_SUPPORTED:
		printf("Resetting GPU %s is not supported.\n", bus_id.text);
		return status;
	default:
		printf("The following GPUs could not be reset:\n  GPU %s: %s\n", bus_id.text,
		       LOAD_FUNCTION(nvml, nvmlErrorString)(status));
		return status == NVML_GPU_IS_LOST ? status : other_error;
	}
}

struct request {
	const char *id, *mode;
	bool resets;
};

static bool parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "id", required_argument, NULL, 'i' },
		{ "pm", required_argument, NULL, 'p' },
		{ "gpu-reset", no_argument, NULL, 'r' },
		{ 0 },
	};

	for (int option; (option = getopt_long_only(argc, argv, "Li:r", options, NULL)) != -1;) {
		if (option == 'i')
			request->id = optarg;
		else if (option == 'p')
			request->mode = optarg;
		else if (option == 'r')
			request->resets = true;
		else if (option != 'L' || argc != 2)
			return false;
	}
	if (optind != argc)
		return false;
	if (!request->id)
		return !request->mode && !request->resets;
	if (!request->mode)
		return request->resets;
	return !request->resets && (strcmp(request->mode, "0") == 0 || strcmp(request->mode, "1") == 0);
}

int main(int argc, char **argv)
{
	struct request request = { 0 };

	if (!parse(argc, argv, &request))
		errx(NVML_INVALID_ARGUMENT,
		     "the simulated nvidia-smi knows only -L, -i ID -pm 0|1 and -i ID -r");

	void *nvml = load_library("libnvidia-ml.so.1");
	int status = LOAD_FUNCTION(nvml, nvmlInit_v2)();
	if (status != NVML_SUCCESS) {
		printf("Failed to initialize NVML: %s\n", LOAD_FUNCTION(nvml, nvmlErrorString)(status));
		return status;
	}
	if (!request.id)
		status = list_gpus(nvml);
	else if (request.mode)
		status = set_persistence(nvml, request.id, *request.mode == '1');
	else
		status = reset(nvml, request.id);
	LOAD_FUNCTION(nvml, nvmlShutdown)();
	return status;
}
