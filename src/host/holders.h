/*
 * The processes that have a device open or mapped. Devices are matched by number, because a container
 * has nodes of its own for them. Finding nobody does not prove a GPU free: the driver has users that
 * no process shows.
 */
#pragma once

#include "base/job.h"
#include "host/processes.h"
#include "model/survey.h"

#define MAX_HOLDERS 1024

struct holder_query {
	dev_t devices[MAX_GPUS];
	size_t count;
};

struct holder {
	dev_t device;
	pid_t pid;
	char command[COMMAND_SIZE];
	char pod_uid[64]; /* "" for a process of the host */
};

struct holder_report {
	struct holder holders[MAX_HOLDERS];
	size_t count;
	size_t n_unknown; /* processes that could not be examined, or did not fit */
};

/* A job without its callbacks, whose result is a holder_report. */
struct job_spec holders_job(const struct holder_query *query);
