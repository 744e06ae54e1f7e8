/* The part of the CUDA driver interface that the simulator implements. */
#pragma once

enum cuda_status {
	CUDA_SUCCESS = 0,
	CUDA_INVALID_VALUE = 1,
	CUDA_NOT_INITIALIZED = 3,
	CUDA_NO_DEVICE = 100,
	CUDA_UNKNOWN = 999,
};

int cuInit(unsigned flags);
int cuDeviceGetCount(int *count);
int cuDriverGetVersion(int *version);

/* Not in the real library: lets a test see which release a pod was given. */
const char *gpusimDriverVersion(void);
