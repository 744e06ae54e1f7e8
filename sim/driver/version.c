#include "version.h"

#include <stdlib.h>

const char driver_version[64] = "@GPUSIM_DRIVER_VERSION@";

int driver_cuda_version(void)
{
	static const struct {
		int branch, cuda;
	} releases[] = { { 580, 13000 }, { 570, 12080 }, { 550, 12040 }, { 535, 12020 }, { 525, 12000 } };
	long branch = strtol(driver_version, NULL, 10);

	for (size_t i = 0; i < sizeof(releases) / sizeof(releases[0]); i++)
		if (branch >= releases[i].branch)
			return releases[i].cuda;
	return 11040;
}
