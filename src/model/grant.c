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

static int add_gpu(struct grant *grant, const struct hardware *hardware, const char *id, struct error *err)
{
	const struct gpu *gpu = inventory_find(&hardware->inventory, id);

	if (!gpu)
		return error_set(err, -ENODEV, "%s is not on this node", id);
	struct condition condition = gpu_condition(hardware, gpu);
	if (condition.phase != PHASE_READY)
		return error_set(err, -EBUSY, "%s is %s: %s", id, phase_name(condition.phase),
		                 condition.message);

	CLEANUP(freep) char *others = grant->visible_devices;
	grant->visible_devices = others ? xasprintf("%s,%s", others, id) : xstrdup(id);
	add_pair(&grant->devices, xasprintf("/dev/nvidia%d", gpu->details.minor),
	         xasprintf(GPU_LINK_DIRECTORY "/%s", id));
	return 0;
}

int grant_make(const struct hardware *hardware, enum library_source setting, char *const *ids, size_t count,
               struct grant *grant, struct error *err)
{
	const struct driver *driver = &hardware->driver;

	*grant = (struct grant){ 0 };
	if (count == 0)
		return error_set(err, -EINVAL, "no GPU was asked for");
	FOR_EACH(id, ids, count) {
		int r = add_gpu(grant, hardware, *id, err);
		if (r < 0)
			return r;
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

	if (hardware->driver.kind == DRIVER_NONE)
		return links;
	FOR_EACH(gpu, hardware->inventory.gpus, hardware->inventory.count)
		if (gpu->present && gpu->details.uuid[0] && gpu->details.minor >= 0)
			add_pair(&links, xstrdup(gpu->details.uuid),
			         xasprintf("%s/nvidia%d", hardware->driver.dev, gpu->details.minor));
	return links;
}

struct path_pairs grant_driver_links(const struct driver *driver)
{
	struct path_pairs links = { 0 };

	FOR_EACH(file, driver->files, driver->n_files)
		add_pair(&links, xstrdup(link_name(file)), xstrdup(file->source));
	return links;
}
