/* How a hold's present step is going, in a verdict for the model and in words for people. */
#pragma once

#include "controller/task.h"

struct finding {
	enum verification verification;
	bool is_blocked; /* it will not get on without somebody */
	char message[MESSAGE_SIZE + 256];
};

/* `hindrance` is from maintenance_hindrance. */
void progress_of_drain(const struct task *task, const json_t *rules, const char *hindrance,
                       struct finding *finding);

/* For every other step. */
void progress_observe(struct task *task, const json_t *installer, struct finding *finding);

/* Writes the GPUNode's `status.maintenance`, with an Event for each step. Returns it; borrowed, or NULL. */
const json_t *progress_publish(struct task *task, const struct finding *finding);
