/*
 * A function that may block or crash, run in a child that fills in a result in shared memory. The
 * result needs no serialising, and shows how far the child got if it never finishes.
 */
#pragma once

#include "base/child.h"

struct job;

enum job_end {
	JOB_FINISHED,
	JOB_TIMED_OUT,
	JOB_CRASHED,
};

struct job_outcome {
	enum job_end end;
	struct error error; /* unless finished: "did not answer within 30s", "was killed by ..." */
};

struct job_spec {
	const char *name;
	/* Runs in the child. `result` starts as zeroes, and pointers in it mean nothing to the parent. */
	void (*work)(const void *input, void *result);
	const void *input;
	size_t result_size;
	usec_t timeout; /* for each stretch between calls of job_progress */

	void (*on_end)(const void *result, const struct job_outcome *outcome, void *userdata);
	/* The child is gone, and so is the job. After a time-out this may come much later, or never. */
	void (*on_gone)(void *userdata);
	void *userdata;
};

int job_start(struct event_base *loop, const struct job_spec *spec, struct job **out, struct error *err);
void job_expire(struct job *job);  /* as if its time were up */
void job_abandon(struct job *job); /* NULL is fine */

/* For commands: waits for the job and copies out its result. The spec's callbacks are not used. */
struct job_outcome job_run(const struct job_spec *spec, void *result);

/* In the child: starts the timeout afresh. */
void job_progress(void);
