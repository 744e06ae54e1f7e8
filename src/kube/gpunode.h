/* Our GPUNode resource as JSON. The schema is in deploy/chart/crds; the two change together. */
#pragma once

#include "base/json.h"
#include "model/claim.h"
#include "model/grant.h"
#include "model/usage.h"

#define API_VERSION "gpusteward.io/v1alpha1"
#define GPUNODES_PATH "/apis/" API_VERSION "/gpunodes"

/* An empty GPUNode that will be deleted with `node`. */
json_t *gpunode_new(const json_t *node);

/* These two are also what `inspect` prints. */
json_t *gpu_to_json(const struct hardware *hardware, const struct gpu *gpu);
json_t *driver_to_json(const struct driver *driver, enum library_source libraries);

struct gpunode_facts {
	const struct hardware *hardware;
	enum library_source libraries;
	const struct bookings *usage;
	const struct plugin_status *plugin;
};

json_t *gpunode_status(const struct gpunode_facts *facts);

/* Gives each GPU its `since`: from `previous` if its phase is the same there, else `now`. */
void gpunode_date_phases(json_t *status, const json_t *previous, time_t now);

/* Something that changed from one status to the next and is worth an Event. */
struct news {
	bool is_warning;
	char reason[48];
	char message[MESSAGE_SIZE + 256];
};

/* `previous` may be NULL. */
void gpunode_news(const json_t *previous, const json_t *status,
                  void (*tell)(const struct news *, void *userdata), void *userdata);
