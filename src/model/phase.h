/* A GPU's phase is derived from what is known, never stored. Any but Ready comes with a next step. */
#pragma once

#include "model/modules.h"

enum phase {
	PHASE_NO_DRIVER,
	PHASE_STARTING,
	PHASE_READY,
	PHASE_UNHEALTHY,
	PHASE_LOST,
};

struct condition {
	enum phase phase;
	const char *reason; /* one CamelCase word, for scripts */
	char message[MESSAGE_SIZE];
};

/* All that the phases of a node's GPUs depend on. */
struct hardware {
	struct inventory inventory;
	struct driver driver;
	struct module_history modules;
	char link_failure[MESSAGE_SIZE / 2]; /* why the links that pods are given could not be made */
};

const char *phase_name(enum phase phase);

struct condition gpu_condition(const struct hardware *hardware, const struct gpu *gpu);

/* The Node's GPUReady condition. */
struct readiness {
	size_t ready, present;
	const char *reason;
	char message[MESSAGE_SIZE + 128];
};

struct readiness node_readiness(const struct hardware *hardware);
