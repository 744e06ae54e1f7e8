#include "model/release.h"

#include "base/text.h"
#include "model/inventory.h"

#define FIRST_RETRY (100 * MSEC) /* an evicted pod's last process may only just be ending */
#define SLOWEST_RETRY (5 * SECOND)

const char *const release_step_names[] = {
	[STEP_NONE] = "",         [STEP_FENCE] = "Fence",     [STEP_CHECK] = "Check",
	[STEP_UNBIND] = "Unbind", [STEP_REMOVE] = "Remove",   [STEP_POWER_OFF] = "PowerOff",
	[STEP_DONE] = "Done",     [STEP_RESTORE] = "Restore",
};

static void go(struct release *release, enum release_step step)
{
	release->step = step;
	release->retry_at = 0;
}

static void start_afresh(struct release *release, enum release_step step)
{
	go(release, step);
	release->attempts = 0;
	release->obstacle = (struct obstacle){ 0 };
}

static void finish_restoring(struct gpu *gpu, usec_t now)
{
	if (gpu->present) {
		gpu->release = (struct release){ 0 };
		gpu_forget_verdict(gpu);
	} else {
		gpu_note_unplugged(gpu, now);
	}
}

static void follow_detach(struct gpu *gpu)
{
	struct release *release = &gpu->release;
	bool wants_power_off = gpu->intent.power_off && gpu->pci.slot[0];

	TEXT_COPY(release->token, gpu->intent.token);
	if (gpu->present && release->step > STEP_REMOVE)
		start_afresh(release, STEP_FENCE);
	else if (!gpu->present && wants_power_off && !release->marks.powered_off)
		go(release, STEP_POWER_OFF);
	else if (!gpu->present && (release->step != STEP_POWER_OFF || !wants_power_off))
		start_afresh(release, STEP_DONE);
}

static void set_marks(struct release *release)
{
	release->marks.drain_state |= release->step == STEP_FENCE && !release->fence_tried;
	release->marks.unbound |= release->step == STEP_UNBIND;
	release->marks.removed |= release->step == STEP_REMOVE;
	release->marks.powered_off |= release->step == STEP_POWER_OFF;
}

usec_t release_advance(struct gpu *gpu, usec_t now)
{
	struct release *release = &gpu->release;

	if (release->job || release->unplugged)
		return NEVER;
	if (release->restored)
		finish_restoring(gpu, now);

	if (release->step == STEP_NONE) {
		if (!gpu->intent.detach || !gpu->present || !gpu->withdrawn || gpu->in_use)
			return NEVER;
		start_afresh(release, STEP_FENCE);
		release->marks.persistence = gpu_is_warm(gpu);
	}
	if (release->step != STEP_RESTORE && !release->unplugged) {
		if (gpu->intent.detach)
			follow_detach(gpu);
		else
			start_afresh(release, STEP_RESTORE);
	}

	if (release->step == STEP_DONE || (release->step <= STEP_UNBIND && gpu->in_use))
		return NEVER;
	set_marks(release);
	return release->retry_at;
}

static void note_fence(struct release *release, const struct step_report *report)
{
	/* A drain state that was on before our first try is somebody else's. */
	if (report->was_draining && !release->fence_tried)
		release->marks.drain_state = false;
	else if (!report->was_draining)
		release->marks.drain_state = true;
	release->marks.persistence |= report->was_persistent;
	release->fence_tried = true;
}

static void retry(struct release *release, usec_t now)
{
	/* Time passes before the retry, and then the checks are worth nothing. */
	if (release->step == STEP_UNBIND)
		release->step = STEP_CHECK;
	release->retry_at = now + backoff(++release->attempts, FIRST_RETRY, SLOWEST_RETRY);
}

void release_conclude(struct release *release, const struct step_report *report, const char *failure,
                      usec_t now)
{
	if (release->step == STEP_FENCE)
		note_fence(release, report);
	release->stuck = report->result == RESULT_STILL_UNBINDING ||
	                 (report->result == RESULT_UNFINISHED && report->in_kernel);

	if (report->result == RESULT_BLOCKED) {
		release->obstacle = report->obstacle;
	} else if (report->result == RESULT_UNFINISHED) {
		release->obstacle = (struct obstacle){ .kind = OBSTACLE_STEP_FAILED };
		TEXT_FORMAT(release->obstacle.detail, "Step %s %s", release_step_names[release->step],
		            failure);
	} else if (report->result == RESULT_BOUND_AGAIN) {
		release->step = STEP_FENCE;
	}

	if (report->result != RESULT_DONE) {
		retry(release, now);
	} else if (release->step == STEP_RESTORE) {
		release->restored = true;
	} else {
		go(release, release->step >= STEP_REMOVE ? STEP_DONE : release->step + 1);
		release->obstacle = (struct obstacle){ 0 };
	}
}

struct obstacle step_report_obstacle(const struct step_report *report, const char *failure)
{
	struct obstacle unfinished = { .kind = OBSTACLE_SCAN_INCOMPLETE };

	TEXT_FORMAT(unfinished.detail, "The scan %s", failure);
	return report->result == RESULT_UNFINISHED ? unfinished : report->obstacle;
}

void release_resume(struct release *release)
{
	release->fence_tried = release->step != STEP_NONE;
	if (release->step == STEP_CHECK || release->step == STEP_UNBIND)
		release->step = STEP_FENCE;
}

usec_t release_evict_at(const struct gpu *gpu, bool pod_holds_it, usec_t patience)
{
	if (!gpu->withdrawn)
		return NEVER;
	if (gpu->intent.detach)
		return gpu->in_use || (pod_holds_it && gpu->intent.drain.force) ? 0 : NEVER;
	return gpu->in_use && gpu_is_lost(gpu) ? gpu->lost_at + patience : NEVER;
}

bool release_note_rescan(struct inventory *inventory, usec_t now)
{
	bool brought_back = false;

	FOR_EACH(gpu, inventory->gpus, inventory->count) {
		const struct release *release = &gpu->release;

		if (!release->marks.removed || release->unplugged || !gpu->intent.detach)
			continue;
		brought_back |= gpu->present;
		/* A slot without power hides its card from a rescan. */
		if (!gpu->present && release->step == STEP_DONE && !release->marks.powered_off)
			gpu_note_unplugged(gpu, now);
	}
	return brought_back;
}
