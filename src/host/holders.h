/*
 * The processes that have a device open or mapped. Devices are matched by number, because a container
 * has nodes of its own for them. Finding nobody does not prove a GPU free: the driver has users that
 * no process shows. For children only.
 */
#pragma once

#include <sys/types.h>

#include "model/obstacle.h"

struct device_numbers {
	dev_t items[64];
	size_t count;
};

/* Fills in a zeroed `obstacle` if anybody holds one of `devices`, or if a process could not be examined. */
void holders_scan(const char *host_root, const struct device_numbers *devices, struct obstacle *obstacle);
