/* What a detach would do, as far as that can be told beforehand. */
#pragma once

#include "cli/session.h"

/* Fails if a pod would block the detach whatever happens, before any GPU is withdrawn. */
enum exit_status preflight_check(struct session *session, const struct drain_options *options);

/* Has the agent look for holders, and lists them with the pods that would be evicted. */
enum exit_status preflight_dry_run(struct session *session, const struct drain_options *options);
