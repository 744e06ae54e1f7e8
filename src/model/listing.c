#include "model/listing.h"

#include "base/text.h"

const struct listed_gpu *listing_find(const struct listing *listing, const char *id)
{
	FOR_EACH(listed, listing->gpus, listing->count)
		if (streq(listed->id, id))
			return listed;
	return NULL;
}

static bool is_listed_phase(enum phase phase)
{
	return phase != PHASE_NO_DRIVER && phase != PHASE_STARTING && phase != PHASE_DETACHED &&
	       phase != PHASE_LOST;
}

bool listing_is_called_for(const struct hardware *hardware, const char *resource,
                           const struct bookings *usage)
{
	FOR_EACH(gpu, hardware->inventory.gpus, hardware->inventory.count)
		if (gpu->details.uuid[0] && streq(gpu->pci.resource, resource) &&
		    is_listed_phase(gpu_condition(hardware, gpu).phase))
			return true;
	return usage->count > 0;
}

/* Fills in how `listed->id` should be listed. Returns whether it belongs in the list at all. */
static bool assess(struct listed_gpu *listed, const struct listing_inputs *inputs)
{
	const struct gpu *gpu = inventory_find(&inputs->hardware->inventory, listed->id);
	enum phase phase = gpu ? gpu_condition(inputs->hardware, gpu).phase : PHASE_LOST;
	bool held = bookings_include(inputs->usage, listed->id);

	if (gpu)
		listed->numa_node = gpu->pci.numa_node;
	if (phase == PHASE_READY || !gpu || !gpu_is_working(inputs->hardware, gpu))
		listed->leaves_at = 0;
	else if (listed->usable)
		listed->leaves_at = inputs->now + WITHDRAWAL_PAUSE;
	if (inputs->now >= listed->leaves_at)
		listed->leaves_at = 0;
	listed->usable = phase == PHASE_READY;
	listed->healthy = listed->usable || listed->leaves_at || (held && inputs->kubelet_readmitting);
	return is_listed_phase(phase) || held;
}

static bool add(struct listing *listing, const char *id, const struct listing_inputs *inputs)
{
	struct listed_gpu listed = { .numa_node = -1 };

	if (!is_gpu_id(id) || listing_find(listing, id) || listing->count == ARRAY_SIZE(listing->gpus))
		return false;
	TEXT_COPY(listed.id, id);
	if (!assess(&listed, inputs))
		return false;
	listing->gpus[listing->count++] = listed;
	return true;
}

static bool is_settled(const struct listing *listing, const struct listing_inputs *inputs)
{
	return listing->confirmed &&
	       (!inputs->grant_pending || inputs->now >= listing->confirmed_at + GRANT_PATIENCE);
}

bool listing_has_withdrawn(const struct listing *listing, const char *id)
{
	const struct listed_gpu *listed = listing_find(listing, id);

	return !listed || listed->withdrawn;
}

usec_t listing_next_change(const struct listing *listing, const struct listing_inputs *inputs)
{
	usec_t due = listing->confirmed && !is_settled(listing, inputs)
	                     ? listing->confirmed_at + GRANT_PATIENCE
	                     : NEVER;

	FOR_EACH(listed, listing->gpus, listing->count)
		if (listed->leaves_at)
			due = earliest(due, listed->leaves_at);
	return due;
}

bool listing_update(struct listing *listing, const struct listing_inputs *inputs)
{
	const struct inventory *inventory = &inputs->hardware->inventory;
	bool settled = is_settled(listing, inputs);
	bool changed = false;
	size_t kept = 0;

	for (size_t i = 0; i < listing->count; i++) {
		struct listed_gpu before = listing->gpus[i], after = before;

		if (!assess(&after, inputs) && !before.healthy && settled) {
			changed = true;
			continue;
		}
		/* It stays so while the list is unsettled on account of other GPUs. */
		after.withdrawn = !after.healthy && !before.healthy && (before.withdrawn || settled);
		changed |= after.healthy != before.healthy || after.numa_node != before.numa_node;
		listing->gpus[kept++] = after;
	}
	listing->count = kept;

	FOR_EACH(gpu, inventory->gpus, inventory->count)
		if (streq(gpu->pci.resource, inputs->resource))
			changed |= add(listing, gpu->details.uuid, inputs);
	/* Pods may have GPUs that we have not probed yet, or that left while we were not running. */
	FOR_EACH(booking, inputs->usage->items, inputs->usage->count)
		changed |= add(listing, booking->gpu, inputs);

	if (changed)
		listing->confirmed = false;
	return changed;
}

static bool contains(char *const *ids, size_t count, const char *id)
{
	FOR_EACH(candidate, ids, count)
		if (streq(*candidate, id))
			return true;
	return false;
}

bool listing_matches(const struct listing *listing, char *const *ids, size_t count)
{
	FOR_EACH(id, ids, count)
		if (!listing_find(listing, *id))
			return false;
	FOR_EACH(listed, listing->gpus, listing->count)
		if (listed->healthy != contains(ids, count, listed->id))
			return false;
	return true;
}

struct gpu_count listing_count(const struct listing *listing, struct gpu_count published)
{
	int64_t usable = 0;

	FOR_EACH(listed, listing->gpus, listing->count)
		usable += listed->usable;
	if (listing->confirmed)
		return (struct gpu_count){ (int64_t)listing->count, usable };
	return (struct gpu_count){ published.capacity, MIN(published.allocatable, usable) };
}
