/*
 * A workload: loads libcuda.so.1 and prints a line such as "driver=580.105.08 cuda=13.0 gpus=2 minors=0,3".
 * With --hold it then keeps its GPUs until a signal ends it.
 */
#include <stdbool.h>
#include <string.h>

#include "cuda_api.h"
#include "device_node.h"
#include "load.h"

int main(int argc, char **argv)
{
	bool hold = argc == 2 && strcmp(argv[1], "--hold") == 0;

	if (argc > 1 && !hold)
		errx(2, "usage: cuda-check [--hold]");

	void *cuda = load_library("libcuda.so.1");
	const char *separator = "";
	int version, count;

	int status = LOAD_FUNCTION(cuda, cuInit)(0);
	if (status != CUDA_SUCCESS)
		errx(1, "cuInit failed with error %d", status);
	LOAD_FUNCTION(cuda, cuDriverGetVersion)(&version);
	LOAD_FUNCTION(cuda, cuDeviceGetCount)(&count);

	printf("driver=%s cuda=%d.%d gpus=%d minors=", LOAD_FUNCTION(cuda, gpusimDriverVersion)(),
	       version / 1000, version % 1000 / 10, count);
	for (unsigned minor_number = 0; minor_number < NVIDIA_GPU_MINORS; minor_number++) {
		if (device_node_hold(minor_number) >= 0) {
			printf("%s%u", separator, minor_number);
			separator = ",";
		}
	}
	putchar('\n');
	fflush(stdout);
	if (hold)
		pause();
	return 0;
}
