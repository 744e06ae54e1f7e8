#include "model/grant.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/text.h"

static void add_pair(struct path_pairs *pairs, char *name, char *target)
{
	*APPEND(pairs->items, pairs->count) = (struct path_pair){ name, target };
}

void path_pairs_clear(struct path_pairs *pairs)
{
	FOR_EACH(pair, pairs->items, pairs->count) {
		free(pair->name);
		free(pair->target);
	}
	free(pairs->items);
	*pairs = (struct path_pairs){ 0 };
}

void grant_clear(struct grant *grant)
{
	free(MOVE(grant->visible_devices));
	path_pairs_clear(&grant->devices);
	path_pairs_clear(&grant->mounts);
}

enum library_source library_source(enum library_source setting, const struct driver *driver)
{
	if (setting != LIBRARIES_AUTO)
		return setting;
	/* GKE's pods expect the mount, whatever else its nodes have. */
	return driver->has_toolkit && driver->kind != DRIVER_DIRECTORY ? LIBRARIES_TOOLKIT : LIBRARIES_MOUNTS;
}

static const char *link_name(const struct driver_file *file)
{
	return strrchr(file->inside, '/') + 1;
}

static void add_shared_node(struct grant *grant, const struct driver *driver, const char *name)
{
	add_pair(&grant->devices, xasprintf("/dev/%s", name), xasprintf("%s/%s", driver->dev, name));
}

/* Some runtimes take a colon in a device's path for a separator. */
static char *drm_link_name(const struct gpu *gpu, size_t node)
{
	char *name = xasprintf("%s-%s", gpu->pci.address, node == 0 ? "card" : "render");

	for (char *colon; (colon = strchr(name, ':'));)
		*colon = '_';
	return name;
}

/* CRI-O refuses a privileged container a device whose path inside exists on the host, unless it is that. */
static void add_linked_node(struct grant *grant, char *inside, const char *link, bool is_on_host_of_crio)
{
	add_pair(&grant->devices, inside,
	         is_on_host_of_crio ? xstrdup(inside) : xasprintf(GPU_LINK_DIRECTORY "/%s", link));
}

static void add_drm_gpu(struct grant *grant, const struct hardware *hardware, const struct gpu *gpu)
{
	for (size_t node = 0; node < ARRAY_SIZE(gpu->pci.drm_nodes); node++) {
		CLEANUP(freep) char *link = drm_link_name(gpu, node);

		if (gpu->pci.drm_nodes[node][0])
			add_linked_node(grant, xasprintf("/dev/dri/%s", gpu->pci.drm_nodes[node]), link,
			                hardware->has_crio);
	}
}

static void add_nvidia_gpu(struct grant *grant, const struct hardware *hardware, const struct gpu *gpu)
{
	CLEANUP(freep) char *others = grant->visible_devices;

	grant->visible_devices = others ? xasprintf("%s,%s", others, gpu_id(gpu)) : xstrdup(gpu_id(gpu));
	add_linked_node(grant, xasprintf("/dev/nvidia%d", gpu->details.minor), gpu_id(gpu),
	                hardware->has_crio && streq(hardware->driver.dev, "/dev"));
}

static const struct gpu *find_grantable(const struct hardware *hardware, const struct listing *listing,
                                        const char *id, struct error *err)
{
	const struct gpu *gpu = inventory_find(&hardware->inventory, id);
	const struct listed_gpu *listed = listing_find(listing, id);

	if (!gpu || !listed) {
		error_set(err, 0, "%s is not on offer on this node", id);
		return NULL;
	}
	struct condition condition = gpu_condition(hardware, gpu);
	if (gpu_is_working(hardware, gpu) && (listed->usable || listed->leaves_at))
		return gpu;
	error_set(err, 0, "%s is %s: %s", id, phase_name(condition.phase), condition.message);
	return NULL;
}

int grant_make(const struct hardware *hardware, const struct listing *listing, enum library_source setting,
               char *const *ids, size_t count, struct grant *grant, struct error *err)
{
	const struct driver *driver = &hardware->driver;
	const struct gpu *gpu = NULL;

	*grant = (struct grant){ 0 };
	FOR_EACH(id, ids, count) {
		gpu = find_grantable(hardware, listing, *id, err);
		if (!gpu)
			return -ENODEV;
		if (gpu->pci.drm)
			add_drm_gpu(grant, hardware, gpu);
		else
			add_nvidia_gpu(grant, hardware, gpu);
	}
	if (!gpu)
		return error_set(err, -EINVAL, "no GPU was asked for");
	if (gpu->pci.drm) {
		if (gpu->pci.vendor == PCI_VENDOR_AMD && hardware->has_kfd)
			add_pair(&grant->devices, xstrdup("/dev/kfd"), xstrdup("/dev/kfd"));
		return 0;
	}

	add_shared_node(grant, driver, "nvidiactl");
	add_shared_node(grant, driver, "nvidia-uvm");
	add_shared_node(grant, driver, "nvidia-uvm-tools");
	if (driver->has_modeset_node)
		add_shared_node(grant, driver, "nvidia-modeset");

	if (library_source(setting, driver) == LIBRARIES_MOUNTS)
		FOR_EACH(file, driver->files, driver->n_files)
			add_pair(&grant->mounts, xstrdup(file->inside),
			         xasprintf(DRIVER_LINK_DIRECTORY "/%s", link_name(file)));
	return 0;
}

struct path_pairs grant_gpu_links(const struct hardware *hardware)
{
	struct path_pairs links = { 0 };

	FOR_EACH(gpu, hardware->inventory.gpus, hardware->inventory.count) {
		if (!gpu->present || gpu->pci.unresponsive || gpu->release.step != STEP_NONE)
			continue;
		if (gpu->details.uuid[0] && gpu->details.minor >= 0 && hardware->driver.kind != DRIVER_NONE)
			add_pair(&links, xstrdup(gpu->details.uuid),
			         xasprintf("%s/nvidia%d", hardware->driver.dev, gpu->details.minor));
		for (size_t node = 0; gpu->pci.drm && node < ARRAY_SIZE(gpu->pci.drm_nodes); node++)
			if (gpu->pci.drm_nodes[node][0])
				add_pair(&links, drm_link_name(gpu, node),
				         xasprintf("/dev/dri/%s", gpu->pci.drm_nodes[node]));
	}
	return links;
}

struct path_pairs grant_driver_links(const struct driver *driver)
{
	struct path_pairs links = { 0 };

	FOR_EACH(file, driver->files, driver->n_files)
		add_pair(&links, xstrdup(link_name(file)), xstrdup(file->source));
	return links;
}
