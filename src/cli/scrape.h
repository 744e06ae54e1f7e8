/* Fetches the agents' metrics through the API server's pod proxy, from all at once. */
#pragma once

#include "cli/session.h"

/*
 * A new array of {node, text} or {node, error}, in order of name, for `session->node` or else for each node
 * that has GPUs. NULL, with a line for the user, if there is no agent to ask.
 */
json_t *scrape_agents(struct session *session);
