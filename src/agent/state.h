/* What the agent remembers across restarts, as JSON. docs/architecture.md describes the format. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "model/claim.h"
#include "model/phase.h"

#define STATE_VERSION 1

struct agent_state {
	struct hardware hardware;
	struct claim claim;
};

json_t *state_to_json(const struct agent_state *state, const char *boot_id);

/*
 * Fills in a zeroed `state`, or leaves it so on failure. What was known of the hardware in another
 * boot is dropped: any GPU may have been swapped since.
 */
int state_from_json(json_t *json, const char *boot_id, usec_t now, struct agent_state *state,
                    struct error *err);
