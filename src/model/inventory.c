#include "model/inventory.h"

#include "base/text.h"

const char *gpu_id(const struct gpu *gpu)
{
	return gpu->details.uuid[0] ? gpu->details.uuid : gpu->pci.address;
}

struct gpu *inventory_find(const struct inventory *inventory, const char *uuid)
{
	FOR_EACH(gpu, inventory->gpus, inventory->count)
		if (uuid[0] && streq(gpu->details.uuid, uuid))
			return (struct gpu *)gpu;
	return NULL;
}

struct gpu *inventory_at(const struct inventory *inventory, const char *address)
{
	FOR_EACH(gpu, inventory->gpus, inventory->count)
		if (gpu->present && streq(gpu->pci.address, address))
			return (struct gpu *)gpu;
	return NULL;
}

void inventory_remove(struct inventory *inventory, struct gpu *gpu)
{
	inventory->count--;
	memmove(gpu, gpu + 1, (size_t)(inventory->gpus + inventory->count - gpu) * sizeof(*gpu));
}

/* At most half of a full inventory is present, so there is always a lost GPU to give way. */
static void make_room(struct inventory *inventory)
{
	struct gpu *oldest = NULL;

	if (inventory->count < ARRAY_SIZE(inventory->gpus))
		return;
	FOR_EACH(gpu, inventory->gpus, inventory->count)
		if (!gpu->present && (!oldest || gpu->lost_at < oldest->lost_at))
			oldest = gpu;
	inventory_remove(inventory, oldest ? oldest : inventory->gpus);
}

static struct gpu unknown_gpu(const struct pci_gpu *pci)
{
	return (struct gpu){ .pci = *pci, .present = true, .details.minor = -1 };
}

/* Keeps the inventory in order of address. */
static struct gpu *insert(struct inventory *inventory, struct pci_gpu pci)
{
	make_room(inventory);

	struct gpu *slot = inventory->gpus + inventory->count++;
	for (; slot > inventory->gpus && strcmp(slot[-1].pci.address, pci.address) > 0; slot--)
		slot[0] = slot[-1];
	*slot = unknown_gpu(&pci);
	return slot;
}

static void forget_verdict(struct gpu *gpu)
{
	gpu->verdict = VERDICT_NONE;
	gpu->fault[0] = '\0';
	gpu->probe_due = 0;
	gpu->probe_failures = 0;
}

/* Minors are reused, and unbinding ends persistence mode. */
static void forget_binding(struct gpu *gpu)
{
	forget_verdict(gpu);
	gpu->details.minor = -1;
	gpu->details.persistence = PERSISTENCE_UNKNOWN;
	gpu->probe_stuck = false;
}

static void lose(struct gpu *gpu, usec_t now)
{
	forget_binding(gpu);
	gpu->present = false;
	gpu->lost_at = now;
}

static bool is_on_bus(const struct gpu *gpu, const struct survey *survey)
{
	FOR_EACH(pci, survey->gpus, survey->n_gpus)
		if (streq(pci->address, gpu->pci.address))
			return pci->arrival == gpu->pci.arrival;
	return false;
}

bool inventory_update(struct inventory *inventory, const struct survey *survey, usec_t now)
{
	bool arrived = false;

	for (size_t i = inventory->count; i-- > 0;) {
		struct gpu *gpu = &inventory->gpus[i];

		if (!gpu->present || is_on_bus(gpu, survey))
			continue;
		if (gpu->details.uuid[0])
			lose(gpu, now);
		else
			inventory_remove(inventory, gpu);
	}

	FOR_EACH(pci, survey->gpus, survey->n_gpus) {
		struct gpu *gpu = inventory_at(inventory, pci->address);

		if (!gpu) {
			gpu = insert(inventory, *pci);
			arrived = true;
		}
		if (gpu->pci.binding != pci->binding)
			forget_binding(gpu);
		if (inventory->driver_installation != survey->driver.installation)
			forget_verdict(gpu);
		gpu->pci = *pci;
	}
	inventory->driver_installation = survey->driver.installation;
	return arrived;
}

struct gpu *inventory_identify(struct inventory *inventory, const char *address, const char *uuid, usec_t now)
{
	struct gpu *known = inventory_find(inventory, uuid);

	if (known && known == inventory_at(inventory, address))
		return known;
	if (known && known->present)
		*known = unknown_gpu(&known->pci); /* it moved before a survey showed it gone */
	else if (known)
		inventory_remove(inventory, known);

	struct gpu *gpu = inventory_at(inventory, address);
	if (gpu->details.uuid[0]) {
		lose(gpu, now);
		gpu = insert(inventory, gpu->pci);
	}
	TEXT_COPY(gpu->details.uuid, uuid);
	return gpu;
}

usec_t inventory_forget_at(const struct inventory *inventory, const struct gpu *gpu)
{
	if (gpu->present)
		return NEVER;

	/* With another GPU in its place, it was swapped and is not missing. */
	const struct gpu *successor = inventory_at(inventory, gpu->pci.address);
	return successor && successor->details.uuid[0] ? 0 : gpu->lost_at + LOST_GPU_MEMORY;
}
