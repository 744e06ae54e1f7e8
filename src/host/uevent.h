/* The kernel's announcements about devices and modules, in their wire format. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The values point into the message, and are "" where it lacks them. */
struct uevent {
	const char *action, *devpath, *subsystem, *pci_id, *pci_class, *pci_address;
};

/* `message` is KEY=value strings, each ending in NUL. An unterminated last one is ignored. */
struct uevent uevent_parse(const char *message, size_t size);

/* Whether it is about a device that may be a GPU, or one of NVIDIA's modules. */
bool uevent_concerns_gpus(const struct uevent *event);
