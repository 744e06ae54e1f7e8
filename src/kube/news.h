/* What changed from one GPUNode status to the next, and is worth an Event. */
#pragma once

#include "kube/event.h"

/* `previous` may be NULL. */
void news_between(const json_t *previous, const json_t *status,
                  void (*tell)(const struct news *, void *userdata), void *userdata);
