#include "host/pci.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define CLASS_VGA 0x0300
#define CLASS_3D 0x0302

bool pci_bars_assigned(const char *resources)
{
	uint64_t start[3] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(start) && resources; i++) {
		start[i] = strtoull(resources, NULL, 16);
		resources = strchr(resources + !!resources[0], '\n');
	}
	/* The memory window is the third entry where the registers take up two. */
	return start[0] && (start[1] || start[2]);
}

static int64_t read_attribute(const char *device, const char *name)
{
	return file_read_int(path_format("%s/%s", device, name).text, -1);
}

static void read_binding(const char *device, struct pci_gpu *gpu)
{
	struct path link = path_format("%s/driver", device), target = { "" };
	struct stat status;

	if (lstat(link.text, &status) < 0 || readlink(link.text, target.text, sizeof(target.text) - 1) < 0)
		return;
	TEXT_COPY(gpu->driver, basename(target.text));
	gpu->binding = status.st_ino;
}

/* Returns 1 for a GPU; 0 for any other device, or one that has just left. */
static int read_gpu(const char *device, struct pci_gpu *gpu)
{
	struct stat status;
	char resources[256];

	errno = 0;
	int64_t vendor = read_attribute(device, "vendor");
	int64_t class = vendor == PCI_VENDOR_NVIDIA ? read_attribute(device, "class") : 0;
	if (vendor < 0 || class < 0 || (class && stat(device, &status) < 0))
		return errno == ENOENT || errno == ENODEV ? 0 : -errno;
	if (class >> 8 != CLASS_VGA && class >> 8 != CLASS_3D)
		return 0;

	*gpu = (struct pci_gpu){
		.vendor = (uint16_t)vendor,
		.device = (uint16_t)read_attribute(device, "device"),
		.numa_node = (int)read_attribute(device, "numa_node"),
		.arrival = status.st_ino,
	};
	TEXT_COPY(gpu->address, basename(device));
	read_binding(device, gpu);
	gpu->bars_assigned =
		!file_read_value(path_format("%s/resource", device).text, resources, sizeof(resources)) ||
		pci_bars_assigned(resources);
	return 1;
}

int pci_scan(const char *host_root, struct survey *survey)
{
	struct path bus = path_under(host_root, "/sys/bus/pci/devices");
	CLEANUP(freep) struct dirent **entries = NULL;
	int count = scandir(bus.text, &entries, NULL, alphasort);
	int r = 0;

	if (count < 0)
		return errno == ENOENT ? 0 : -errno; /* some virtual machines have no PCI at all */

	for (int i = 0; i < count; i++) {
		CLEANUP(freep) struct dirent *entry = entries[i];
		struct pci_gpu gpu;

		if (r < 0 || entry->d_name[0] == '.')
			continue;
		r = read_gpu(path_format("%s/%s", bus.text, entry->d_name).text, &gpu);
		if (r > 0 && survey->n_gpus < MAX_GPUS)
			survey->gpus[survey->n_gpus++] = gpu;
		else if (r > 0)
			survey->n_beyond_limit++;
	}
	return MIN(r, 0);
}
