/*
 * What a container is given with its GPUs.
 *
 * The kubelet replays a grant at every restart of the container without asking again, and by then a
 * minor may belong to another GPU. So a grant names links that the agent keeps true, under /run so
 * that they do not outlive a reboot. A container whose GPU has gone then fails to start.
 */
#pragma once

#include "base/error.h"
#include "model/listing.h"

#define GPU_LINK_DIRECTORY "/run/gpusteward/gpus"
#define DRIVER_LINK_DIRECTORY "/run/gpusteward/driver"

/* How pods come by libcuda. */
enum library_source {
	LIBRARIES_AUTO,
	LIBRARIES_TOOLKIT, /* NVIDIA's container toolkit acts on NVIDIA_VISIBLE_DEVICES */
	LIBRARIES_MOUNTS,
};

struct path_pair {
	char *name;   /* in the container, or of the link */
	char *target; /* on the host */
};

struct path_pairs {
	struct path_pair *items;
	size_t count;
};

struct grant {
	char *visible_devices; /* NULL unless the GPUs are NVIDIA's */
	struct path_pairs devices;
	struct path_pairs mounts; /* read-only */
};

void path_pairs_clear(struct path_pairs *pairs);
void grant_clear(struct grant *grant);

/* Settles LIBRARIES_AUTO. */
enum library_source library_source(enum library_source setting, const struct driver *driver);

/* Fails unless every GPU is Ready, or `listing` has it in the pause of a withdrawal. The caller clears
 * `grant` either way. */
int grant_make(const struct hardware *hardware, const struct listing *listing, enum library_source setting,
               char *const *ids, size_t count, struct grant *grant, struct error *err);

/* What the two link directories should hold. The caller clears the result. */
struct path_pairs grant_gpu_links(const struct hardware *hardware);
struct path_pairs grant_driver_links(const struct driver *driver);
