#include "model/clearing.h"

#include "base/macro.h"

bool inventory_has_nvidia_user(const struct inventory *inventory)
{
	FOR_EACH(gpu, inventory->gpus, inventory->count)
		if (!gpu->pci.drm && gpu->in_use)
			return true;
	return false;
}

static bool all_are_withdrawn(const struct inventory *inventory)
{
	FOR_EACH(gpu, inventory->gpus, inventory->count)
		if (!gpu->pci.drm && !gpu->withdrawn)
			return false;
	return true;
}

static bool is_releasing(const struct inventory *inventory)
{
	FOR_EACH(gpu, inventory->gpus, inventory->count)
		if (gpu->release.step != STEP_NONE && gpu->release.step != STEP_DONE &&
		    !gpu->release.unplugged)
			return true;
	return false;
}

static enum clearing_job drain(struct clearing *clearing, const struct clearing_inputs *inputs)
{
	bool in_use = inventory_has_nvidia_user(inputs->inventory);
	bool is_clear = clearing->looked && clearing->obstacle.kind == OBSTACLE_NONE;
	/* A driver that stays loaded may keep its other users. */
	bool minds_holders = clearing->purpose != HOLD_FOR_DISABLE || inputs->has_our_installer;

	if (!all_are_withdrawn(inputs->inventory) || !inputs->pods_are_known) {
		clearing->looked_when_unused = false;
		return CLEARING_NOTHING;
	}
	clearing->evict = clearing->looked || !minds_holders;
	clearing->done = !in_use && !is_releasing(inputs->inventory) &&
	                 (!minds_holders || (is_clear && clearing->looked_when_unused));
	if (!in_use && is_clear && !clearing->looked_when_unused)
		clearing->retry_at = 0;
	return !minds_holders || (in_use && is_clear) ? CLEARING_NOTHING : CLEARING_LOOK;
}

static enum clearing_job unload(struct clearing *clearing, const struct clearing_inputs *inputs)
{
	/* A driver container unloads its modules as it stops, and we must not get in its way. */
	if (!inputs->pods_are_known || inputs->has_our_installer || !inputs->is_current ||
	    inventory_has_nvidia_user(inputs->inventory))
		return CLEARING_NOTHING;

	clearing->done = !inputs->driver->module_version[0] && !inputs->driver->module_loaded;
	if (clearing->done)
		clearing->obstacle = (struct obstacle){ 0 };
	return clearing->done ? CLEARING_NOTHING : CLEARING_UNLOAD;
}

enum clearing_job clearing_advance(struct clearing *clearing, const struct clearing_inputs *inputs)
{
	clearing->evict = clearing->done = false;
	if (clearing->step == HOLD_DRAIN)
		return drain(clearing, inputs);
	return clearing->step == HOLD_UNLOAD ? unload(clearing, inputs) : CLEARING_NOTHING;
}

bool clearing_needs_quiet(const struct clearing *clearing)
{
	return hold_keeps_off_driver(clearing->step) || clearing->done;
}
