/* The GPUs on the PCI bus, from attributes that the kernel has cached: no device is touched. */
#pragma once

#include "model/survey.h"

#define PCI_VENDOR_NVIDIA 0x10de

/* Returns a negative errno if the bus could not be read, which is not the same as an empty bus. */
int pci_scan(const char *host_root, struct survey *survey);

/* Whether the text of a GPU's `resource` file shows addresses for its registers and its memory. */
bool pci_bars_assigned(const char *resources);
