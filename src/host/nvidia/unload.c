#include "host/nvidia/unload.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/text.h"
#include "host/chroot.h"
#include "host/holders.h"
#include "host/nvidia/nodes.h"

#define MODESET_MINOR 254

/* Each before those that it uses. */
static const char *const modules[] = {
	"nvidia_drm", "nvidia_modeset", "nvidia_uvm", "nvidia_peermem", "nvidia_fs", "gdrdrv", NVIDIA_MODULE,
};

static void add_device(struct device_numbers *devices, dev_t number)
{
	if (devices->count < ARRAY_SIZE(devices->items))
		devices->items[devices->count++] = number;
}

static void look(const void *input, void *result)
{
	static const char *const uvm_nodes[] = { "/nvidia-uvm", "/nvidia-uvm-tools" };
	const struct unload_request *request = input;
	struct path dev =
		path_under(request->host_root, request->driver->dev[0] ? request->driver->dev : "/dev");
	struct device_numbers devices = { 0 };
	struct stat status;

	if (!request->driver->module_version[0])
		return;
	add_device(&devices, makedev(NVIDIA_MAJOR, CONTROL_MINOR));
	add_device(&devices, makedev(NVIDIA_MAJOR, MODESET_MINOR));
	/* The driver numbers its GPUs from 0, and some may never have been probed. */
	for (unsigned minor = 0; minor < MAX_GPUS; minor++)
		add_device(&devices, makedev(NVIDIA_MAJOR, minor));
	FOR_EACH(node, uvm_nodes, request->driver->uvm_loaded ? ARRAY_SIZE(uvm_nodes) : 0)
		if (stat(path_under(dev.text, *node).text, &status) == 0 && S_ISCHR(status.st_mode))
			add_device(&devices, status.st_rdev);
	holders_scan(request->host_root, &devices, request->spared, result);
}

/* Not modprobe, which needs the module's file, and that may have gone with its installer. */
static int remove_module(const struct unload_request *request, const char *module, struct error *err)
{
	static const char *const paths[] = { "/sbin/rmmod", "/usr/sbin/rmmod", "/usr/bin/rmmod",
		                             "/bin/rmmod" };
	const struct path roots[] = { path_under(request->host_root, "/"),
		                      path_under(request->host_root, request->driver->root) };

	FOR_EACH(root, roots, ARRAY_SIZE(roots))
		FOR_EACH(path, paths, ARRAY_SIZE(paths))
			if (path_exists(path_reach(root->text, *path).text))
				return chroot_run(root->text, (const char *[]){ *path, module, NULL }, NULL,
				                  err);
	return error_set(err, -1, "the host has no rmmod");
}

/* The kernel refuses to unload a module that is in use. The look is for naming the user. */
static void unload(const void *input, void *result)
{
	const struct unload_request *request = input;
	struct obstacle *obstacle = result;
	struct error err;

	look(input, obstacle);
	FOR_EACH(module, modules, obstacle->kind == OBSTACLE_NONE ? ARRAY_SIZE(modules) : 0) {
		job_progress();
		if (!path_exists(path_under(request->host_root, path_format("/sys/module/%s", *module).text)
		                         .text) ||
		    remove_module(request, *module, &err) == 0)
			continue;
		obstacle->kind = OBSTACLE_MODULE_IN_USE;
		TEXT_FORMAT(obstacle->detail, "The module %s does not unload (%s)", *module, err.text);
		return;
	}
}

struct job_spec driver_holders_job(const struct unload_request *request, usec_t timeout)
{
	return (struct job_spec){ "gpu-holders", look, request, sizeof(struct obstacle), timeout };
}

struct job_spec driver_unload_job(const struct unload_request *request, usec_t timeout)
{
	return (struct job_spec){ "gpu-unload", unload, request, sizeof(struct obstacle), timeout };
}
