/* Takes a survey of the host in a child: even sysfs and the driver's directory can block. */
#pragma once

#include "base/job.h"
#include "model/survey.h"

struct host_paths {
	const char *root;        /* where the host's "/" is mounted */
	const char *driver_root; /* on the host; "auto" to look in the usual places */
};

/* Fails with a line for the user if the flags behind these make no sense. */
int host_paths_check(const struct host_paths *paths, struct error *err);

/* A job without its callbacks. */
struct job_spec survey_job(const struct host_paths *paths);

/* The survey in a job's result, or NULL. */
const struct survey *survey_from_job(const void *result, const struct job_outcome *outcome,
                                     struct error *err);
