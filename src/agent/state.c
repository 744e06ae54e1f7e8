#include "agent/state.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/usage.h"

static const char *const verdict_names[] = {
	[VERDICT_NONE] = "none",
	[VERDICT_HEALTHY] = "healthy",
	[VERDICT_FAILED] = "failed",
	[VERDICT_HUNG] = "hung",
	[VERDICT_DRIVER_UNUSABLE] = "driverUnusable",
};

static const char *const persistence_names[] = {
	[PERSISTENCE_UNKNOWN] = "unknown",
	[PERSISTENCE_OFF] = "off",
	[PERSISTENCE_THEIRS] = "theirs",
	[PERSISTENCE_OURS] = "ours",
};

static json_t *gpu_state_to_json(const struct gpu *gpu)
{
	const struct gpu_details *details = &gpu->details;
	const struct pci_gpu *pci = &gpu->pci;

	/* clang-format off */
	return must(json_pack("{ss so sb sI sI si si si so si sI ss ss so sb}",
		"uuid", details->uuid,
		"address", json_text(pci->address),
		"present", gpu->present,
		"arrival", (json_int_t)pci->arrival,
		"binding", (json_int_t)pci->binding,
		"vendor", pci->vendor,
		"device", pci->device,
		"numaNode", pci->numa_node,
		"model", json_text(details->model),
		"minor", details->minor,
		"memoryMiB", (json_int_t)details->memory_mib,
		"persistence", persistence_names[details->persistence],
		"verdict", verdict_names[gpu->verdict],
		"fault", json_text(gpu->fault),
		"isolated", gpu->isolated));
	/* clang-format on */
}

json_t *state_to_json(const struct agent_state *state, const char *boot_id)
{
	const struct inventory *inventory = &state->hardware.inventory;
	json_t *gpus = must(json_array());

	FOR_EACH(gpu, inventory->gpus, inventory->count)
		json_array_append_new(gpus, gpu_state_to_json(gpu));

	/* clang-format off */
	return must(json_pack("{si sb sb so sI so so}",
		"version", STATE_VERSION,
		"served", state->claim.served,
		"stoodBack", state->claim.stood_back,
		"bootID", json_text(boot_id),
		"driverInstallation", (json_int_t)inventory->driver_installation,
		"modulesSeen", json_text(state->hardware.modules.seen_version),
		"gpus", gpus));
	/* clang-format on */
}

static int find_name(const char *const *names, size_t count, const char *name)
{
	FOR_EACH(candidate, names, count)
		if (streq(*candidate, name))
			return (int)(candidate - names);
	return -1;
}

static int gpu_state_from_json(json_t *json, usec_t now, struct gpu *gpu, struct error *err)
{
	const char *uuid, *address, *model, *persistence_name, *verdict_name, *fault;
	int present, isolated, vendor, device, numa_node, minor;
	json_int_t arrival, binding, memory;
	json_error_t problem;

	/* clang-format off */
	if (json_unpack_ex(json, &problem, 0, "{ss ss sb sI sI si si si ss si sI ss ss ss sb}",
		"uuid", &uuid, "address", &address, "present", &present, "arrival", &arrival, "binding", &binding,
		"vendor", &vendor, "device", &device, "numaNode", &numa_node, "model", &model, "minor", &minor,
		"memoryMiB", &memory, "persistence", &persistence_name, "verdict", &verdict_name, "fault", &fault,
		"isolated", &isolated) < 0)
		return error_set(err, -EBADMSG, "a GPU is malformed: %s", problem.text);
	/* clang-format on */

	int persistence = find_name(persistence_names, ARRAY_SIZE(persistence_names), persistence_name);
	int verdict = find_name(verdict_names, ARRAY_SIZE(verdict_names), verdict_name);
	if (persistence < 0 || verdict < 0 || (uuid[0] && !is_gpu_uuid(uuid)) ||
	    (verdict == VERDICT_HEALTHY && (!uuid[0] || minor < 0)))
		return error_set(err, -EBADMSG, "the GPU at %s has impossible values", address);

	*gpu = (struct gpu){
		.pci = { .vendor = (uint16_t)vendor,
		         .device = (uint16_t)device,
		         .numa_node = numa_node,
		         .bars_assigned = true,
		         .arrival = (uint64_t)arrival,
		         .binding = (uint64_t)binding },
		.details = { .minor = minor,
		             .memory_mib = (uint64_t)memory,
		             .persistence = (enum persistence)persistence },
		.present = present,
		.lost_at = now,
		.verdict = (enum verdict)verdict,
		.isolated = isolated,
	};
	TEXT_COPY(gpu->pci.address, address);
	TEXT_COPY(gpu->details.uuid, uuid);
	TEXT_COPY(gpu->details.model, model);
	TEXT_COPY(gpu->fault, fault);
	return 0;
}

static int inventory_from_json(json_t *gpus, usec_t now, struct inventory *inventory, struct error *err)
{
	size_t index;
	json_t *item;

	if (!json_is_array(gpus) || json_array_size(gpus) > ARRAY_SIZE(inventory->gpus))
		return error_set(err, -EBADMSG, "\"gpus\" is not a list of at most %zu",
		                 ARRAY_SIZE(inventory->gpus));
	json_array_foreach(gpus, index, item) {
		struct gpu gpu = { 0 };
		int r = gpu_state_from_json(item, now, &gpu, err);

		if (r == 0 && (inventory_find(inventory, gpu.details.uuid) ||
		               (gpu.present && inventory_at(inventory, gpu.pci.address))))
			r = error_set(err, -EBADMSG, "%s is there twice", gpu_id(&gpu));
		if (r < 0) {
			inventory->count = 0;
			return r;
		}
		inventory->gpus[inventory->count++] = gpu;
	}
	return 0;
}

int state_from_json(json_t *json, const char *boot_id, usec_t now, struct agent_state *state,
                    struct error *err)
{
	json_int_t version = json_integer_value(json_at(json, "version")), installation;
	const char *saved_boot_id, *modules_seen;
	int served, stood_back;
	json_error_t problem;

	if (version > STATE_VERSION)
		return error_set(err, -ENOTSUP, "it has format %lld, from a later release", version);
	if (version < 1)
		return error_set(err, -EBADMSG, "it names no format version");
	if (json_unpack_ex(json, &problem, 0, "{sb sb ss sI ss}", "served", &served, "stoodBack", &stood_back,
	                   "bootID", &saved_boot_id, "driverInstallation", &installation, "modulesSeen",
	                   &modules_seen) < 0)
		return error_set(err, -EBADMSG, "%s", problem.text);

	if (boot_id[0] && streq(saved_boot_id, boot_id)) {
		int r = inventory_from_json(json_at(json, "gpus"), now, &state->hardware.inventory, err);
		if (r < 0)
			return r;
		state->hardware.inventory.driver_installation = (uint64_t)installation;
		TEXT_COPY(state->hardware.modules.seen_version, modules_seen);
	}
	state->claim = (struct claim){ .served = served, .stood_back = stood_back, .rival_seen_at = now };
	return 0;
}
