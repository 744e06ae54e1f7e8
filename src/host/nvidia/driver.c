#include "host/nvidia/driver.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "host/nvidia/libraries.h"
#include "model/modules.h"

#define OPERATOR_TOOLKIT "/usr/local/nvidia/toolkit/nvidia-container-runtime"
#define TOOLKIT_CONFIG_LIMIT 65536

/* The most deliberate first: libraries at "/" may be the remains of an earlier installation. */
static const char *const usual_roots[] = { DRIVER_CONTAINER_ROOT, GKE_DRIVER_ROOT, "/" };

static const char *const modprobe_paths[] = {
	"/sbin/modprobe",
	"/usr/sbin/modprobe",
	"/usr/bin/modprobe",
	"/bin/modprobe",
};

static const char *const smi_paths[] = {
	"/usr/bin/nvidia-smi",
	"/usr/local/bin/nvidia-smi",
	"/bin/nvidia-smi",
};

static const char *const toolkit_paths[] = {
	"/usr/bin/nvidia-container-runtime",
	"/usr/bin/nvidia-container-runtime-hook",
	"/usr/local/bin/nvidia-container-runtime",
	OPERATOR_TOOLKIT,
};

static const char *first_existing(const char *root, const char *const *paths, size_t count)
{
	FOR_EACH(path, paths, count)
		if (path_exists(path_reach(root, *path).text))
			return *path;
	return "";
}

static uint64_t mix_in_file(uint64_t hash, const char *path)
{
	struct stat status;

	return hash * 1000003 + (stat(path, &status) == 0 ? status.st_ino : 0);
}

static void read_modules(const char *host_root, struct driver *driver)
{
	char state[16];

	/* A module has its directory while it is still starting up. */
	file_read_value(path_under(host_root, "/sys/module/nvidia/initstate").text, state, sizeof(state));
	driver->module_loaded = streq(state, "live");
	file_read_value(path_under(host_root, "/sys/module/nvidia_uvm/initstate").text, state, sizeof(state));
	driver->uvm_loaded = streq(state, "live");
	file_read_value(path_under(host_root, "/sys/module/nvidia/version").text, driver->module_version,
	                sizeof(driver->module_version));
}

/* Takes `candidate` as the driver's root, if it has the libraries. */
static bool adopt_root(const char *host_root, const char *candidate, struct driver *driver)
{
	struct path root = path_resolve(host_root, candidate), reached = path_under(host_root, root.text);
	struct path nvml = nvidia_find_nvml(reached.text);
	struct path nvml_on_host = path_under(root.text, nvml.text), dev = path_under(root.text, "/dev");

	if (!nvml.text[0] || strlen(nvml_on_host.text) >= sizeof(driver->nvml))
		return false;

	bool has_dev = path_exists(path_under(host_root, dev.text).text);

	driver->kind = streq(root.text, "/") ? DRIVER_HOST : has_dev ? DRIVER_CONTAINER : DRIVER_DIRECTORY;
	TEXT_COPY(driver->root, root.text);
	TEXT_COPY(driver->dev, has_dev ? dev.text : "/dev");
	TEXT_COPY(driver->nvml, nvml_on_host.text);
	TEXT_COPY(driver->modprobe, first_existing(reached.text, modprobe_paths, ARRAY_SIZE(modprobe_paths)));
	TEXT_COPY(driver->smi, first_existing(reached.text, smi_paths, ARRAY_SIZE(smi_paths)));
	TEXT_COPY(driver->version, nvidia_library_version(nvml.text));
	return true;
}

static void choose_root(const char *host_root, const char *const *roots, size_t count, struct driver *driver)
{
	const char *first = NULL;

	FOR_EACH(root, roots, count) {
		if (!adopt_root(host_root, *root, driver))
			continue;
		if (!driver_is_mismatched(driver))
			return;
		first = first ? first : *root;
	}
	if (first)
		adopt_root(host_root, first, driver);
}

/* The host's own toolkit looks for the driver at "/", unless its configuration says otherwise. */
static bool toolkit_knows_root(const char *host_root, const struct driver *driver)
{
	struct path config = path_reach(host_root, "/etc/nvidia-container-runtime/config.toml");
	CLEANUP(freep) char *text = NULL;
	char *rest = NULL;
	struct error ignored;

	if (driver->kind != DRIVER_CONTAINER || path_exists(path_reach(host_root, OPERATOR_TOOLKIT).text))
		return true;
	if (file_read(config.text, TOOLKIT_CONFIG_LIMIT, &text, NULL, &ignored) < 0)
		return false;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		if (text_after(text_trim(line), "root") && strstr(line, driver->root))
			return true;
	return false;
}

void nvidia_driver_find(const char *host_root, const char *only_root, struct driver *driver)
{
	read_modules(host_root, driver);
	if (only_root)
		choose_root(host_root, &only_root, 1, driver);
	else
		choose_root(host_root, usual_roots, ARRAY_SIZE(usual_roots), driver);
	if (driver->kind == DRIVER_NONE)
		return;

	struct path dev = path_under(host_root, driver->dev);
	driver->has_modeset_node = path_exists(path_under(dev.text, "/nvidia-modeset").text);
	driver->has_toolkit = first_existing(host_root, toolkit_paths, ARRAY_SIZE(toolkit_paths))[0] &&
	                      toolkit_knows_root(host_root, driver);
	driver->installation = mix_in_file(0, path_under(host_root, driver->nvml).text);
	/* The major number of nvidia-uvm may change when it is loaded again. */
	driver->installation =
		mix_in_file(driver->installation, path_under(host_root, "/sys/module/nvidia_uvm").text);
	nvidia_list_files(host_root, driver);
}
