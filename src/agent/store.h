/* The state directory: the state file, and the lock that keeps a second agent off the node. */
#pragma once

#include "agent/context.h"
#include "agent/state.h"

struct store;

/* Takes the lock and reads into a zeroed `state`. A file that cannot be used is set aside and reported. */
int store_open(const struct agent_settings *settings, struct agent_state *state, struct store **out,
               struct error *err);
void store_close(struct store *store);

/* Writes only what has changed. A failure is logged and tried again: the agent serves without it. */
usec_t store_step(struct store *store, const struct agent_state *state, usec_t now);
