#include "kube/gpunode.h"

#include "base/alloc.h"
#include "base/text.h"

static const char *const plugin_state_names[] = {
	[PLUGIN_IDLE] = "Idle",       [PLUGIN_WAITING_FOR_KUBELET] = "WaitingForKubelet",
	[PLUGIN_SERVING] = "Serving", [PLUGIN_STANDING_BACK] = "StandingBack",
	[PLUGIN_STOPPED] = "Stopped",
};

json_t *gpunode_new(const json_t *node)
{
	const char *name = json_text_at(node, "metadata.name");
	json_t *owner = json_pack("{ss ss ss ss}", "apiVersion", "v1", "kind", "Node", "name", name, "uid",
	                          json_text_at(node, "metadata.uid"));

	return must(json_pack("{ss ss s{ss s[o]} s{}}", "apiVersion", API_VERSION, "kind", "GPUNode",
	                      "metadata", "name", name, "ownerReferences", owner, "spec"));
}

static void set_known_number(json_t *object, const char *key, int64_t value, bool known)
{
	if (known)
		json_object_set_new(object, key, json_integer(value));
}

json_t *gpu_to_json(const struct hardware *hardware, const struct gpu *gpu)
{
	struct condition condition = gpu_condition(hardware, gpu);
	const struct gpu_details *details = &gpu->details;
	json_t *object = must(json_object());
	char pci_id[16];

	TEXT_FORMAT(pci_id, "%04x:%04x", gpu->pci.vendor, gpu->pci.device);
	json_set_text(object, "id", gpu_id(gpu));
	json_set_text(object, "address", gpu->pci.address);
	json_set_text(object, "pciID", pci_id);
	json_object_set_new(object, "model", json_text(details->model));
	json_set_text(object, "phase", phase_name(condition.phase));
	json_object_set_new(object, "reason", json_text(condition.reason));
	json_object_set_new(object, "message", json_text(condition.message));
	set_known_number(object, "minor", details->minor, details->minor >= 0);
	set_known_number(object, "numaNode", gpu->pci.numa_node, gpu->pci.numa_node >= 0);
	set_known_number(object, "memoryMiB", (int64_t)details->memory_mib, details->memory_mib > 0);
	if (details->persistence != PERSISTENCE_UNKNOWN)
		json_object_set_new(object, "persistenceMode",
		                    json_boolean(details->persistence != PERSISTENCE_OFF));
	return object;
}

json_t *driver_to_json(const struct driver *driver, enum library_source libraries)
{
	json_t *object = must(json_object());

	json_set_text(object, "version", driver->module_version);
	if (driver->kind == DRIVER_NONE)
		return object;
	json_set_text(object, "libraryVersion", driver->version);
	json_set_text(object, "root", driver->root);
	json_set_text(object, "libraries",
	              library_source(libraries, driver) == LIBRARIES_TOOLKIT ? "Toolkit" : "Mounts");
	return object;
}

static void add_pods(json_t *gpu, const struct bookings *usage)
{
	CLEANUP(json_decrefp) json_t *pods = must(json_array());

	FOR_EACH(booking, usage->items, usage->count) {
		if (!streq(booking->gpu, json_text_at(gpu, "id")) || !booking->pod.name[0])
			continue;

		json_t *pod = must(json_object());
		json_set_text(pod, "namespace", booking->pod.namespace);
		json_set_text(pod, "name", booking->pod.name);
		json_set_text(pod, "uid", booking->pod.uid);
		json_array_append_new(pods, pod);
	}
	if (json_array_size(pods))
		json_object_set(gpu, "pods", pods);
}

json_t *gpunode_status(const struct gpunode_facts *facts)
{
	const struct hardware *hardware = facts->hardware;
	struct readiness readiness = node_readiness(hardware);
	json_t *gpus = must(json_array()), *plugin = must(json_object());

	FOR_EACH(gpu, hardware->inventory.gpus, hardware->inventory.count) {
		json_t *object = gpu_to_json(hardware, gpu);

		add_pods(object, facts->usage);
		json_array_append_new(gpus, object);
	}
	json_set_text(plugin, "state", plugin_state_names[facts->plugin->state]);
	json_set_text(plugin, "message", facts->plugin->message);

	return must(json_pack("{ss sI sI so so so}", "agentVersion", GPUSTEWARD_VERSION, "present",
	                      (json_int_t)readiness.present, "ready", (json_int_t)readiness.ready, "driver",
	                      driver_to_json(&hardware->driver, facts->libraries), "devicePlugin", plugin,
	                      "gpus", gpus));
}

static bool same_at(const json_t *a, const json_t *b, const char *path)
{
	return streq(json_text_at(a, path), json_text_at(b, path));
}

static json_t *earlier_self(const json_t *gpu, const json_t *previous)
{
	return json_find(json_at(previous, "gpus"), "id", json_text_at(gpu, "id"));
}

void gpunode_date_phases(json_t *status, const json_t *previous, time_t now)
{
	size_t index;
	json_t *gpu;

	json_array_foreach(json_at(status, "gpus"), index, gpu) {
		json_t *before = earlier_self(gpu, previous);
		bool dated = same_at(gpu, before, "phase") && json_text_at(before, "since")[0];

		json_set_text(gpu, "since",
		              dated ? json_text_at(before, "since") : timestamp_format(now).text);
	}
}

static struct news gpu_news(const json_t *gpu)
{
	const char *id = json_text_at(gpu, "id"), *address = json_text_at(gpu, "address");
	const char *phase = json_text_at(gpu, "phase"), *message = json_text_at(gpu, "message");
	struct news news = { .is_warning = !streq(phase, phase_name(PHASE_READY)) &&
		                           !streq(phase, phase_name(PHASE_STARTING)) };

	TEXT_FORMAT(news.reason, "GPU%s", phase);
	TEXT_FORMAT(news.message, "%s at %s is %s%s%s", streq(id, address) ? "The GPU" : id, address, phase,
	            message[0] ? ": " : ".", message);
	return news;
}

static bool is_held_up(const json_t *plugin)
{
	const char *state = json_text_at(plugin, "state");

	return streq(state, plugin_state_names[PLUGIN_STANDING_BACK]) ||
	       streq(state, plugin_state_names[PLUGIN_WAITING_FOR_KUBELET]);
}

void gpunode_news(const json_t *previous, const json_t *status,
                  void (*tell)(const struct news *, void *userdata), void *userdata)
{
	json_t *plugin = json_at(status, "devicePlugin"), *plugin_before = json_at(previous, "devicePlugin"),
	       *gpu;
	size_t index;

	json_array_foreach(json_at(status, "gpus"), index, gpu) {
		json_t *before = earlier_self(gpu, previous);

		if (same_at(gpu, before, "phase") && same_at(gpu, before, "reason") &&
		    same_at(gpu, before, "address"))
			continue;
		struct news news = gpu_news(gpu);
		tell(&news, userdata);
	}

	if (!same_at(plugin, plugin_before, "state") && (is_held_up(plugin) || is_held_up(plugin_before))) {
		const char *state = json_text_at(plugin, "state"), *message = json_text_at(plugin, "message");
		struct news news = { .is_warning =
			                     streq(state, plugin_state_names[PLUGIN_WAITING_FOR_KUBELET]) };

		TEXT_FORMAT(news.reason, "GPUPlugin%s", state);
		TEXT_FORMAT(news.message, "The device plugin is %s%s%s", state, message[0] ? ": " : ".",
		            message);
		tell(&news, userdata);
	}
}
