/* Offers one resource's GPUs to the kubelet: keeps its list true, has it confirmed, and answers Allocate. */
#pragma once

#include "agent/ledger.h"
#include "model/claim.h"
#include "model/listing.h"

struct offering;

struct offering *offering_new(const struct context *context, struct hardware *hardware, struct claim *claim);
void offering_free(struct offering *offering); /* hangs up on the kubelet */

/* Also sets `in_use` and `withdrawn` of the GPUs of its resource. */
usec_t offering_step(struct offering *offering, usec_t now);

/* What the kubelet was last sent; NULL unless it is listening to us. */
const struct listing *offering_listing(const struct offering *offering);

const struct bookings *offering_usage(const struct offering *offering);
const struct ledger *offering_ledger(const struct offering *offering);
struct plugin_status offering_status(const struct offering *offering);
