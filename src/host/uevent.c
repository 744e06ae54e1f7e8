#include "host/uevent.h"

#include "base/text.h"

#define CLASS_DISPLAY 0x03
#define CLASS_ACCELERATOR 0x12

static void take(const char *line, const char *key, const char **value)
{
	const char *rest = text_after(line, key);

	if (rest)
		*value = rest;
}

struct uevent uevent_parse(const char *message, size_t size)
{
	struct uevent event = { "", "", "", "", "", "" };
	const char *end = message + size;

	for (const char *nul; (nul = memchr(message, '\0', (size_t)(end - message))); message = nul + 1) {
		take(message, "ACTION=", &event.action);
		take(message, "DEVPATH=", &event.devpath);
		take(message, "SUBSYSTEM=", &event.subsystem);
		take(message, "PCI_ID=", &event.pci_id);
		take(message, "PCI_CLASS=", &event.pci_class);
		take(message, "PCI_SLOT_NAME=", &event.pci_address);
	}
	return event;
}

bool uevent_concerns_gpus(const struct uevent *event)
{
	unsigned long class = strtoul(event->pci_class, NULL, 16) >> 16;

	if (streq(event->subsystem, "pci"))
		return text_after(event->pci_id, "10DE:") || class == CLASS_DISPLAY ||
		       class == CLASS_ACCELERATOR;
	if (streq(event->subsystem, "drm"))
		return !streq(event->action, "change");
	return streq(event->subsystem, "module") && text_after(event->devpath, "/module/nvidia");
}
