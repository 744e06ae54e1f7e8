/* Follows the kernel's log. Unlike listening for NVML's events, that holds no GPU. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "base/error.h"

struct kmsg;

struct kmsg_record {
	uint64_t sequence;
	char *text;
};

struct kmsg_spec {
	/* Only for what the kernel itself wrote. It starts with the oldest that is still there. */
	void (*on_record)(const struct kmsg_record *record, void *userdata);
	void (*on_caught_up)(void *userdata); /* once */
	void *userdata;
};

int kmsg_open(struct event_base *loop, const char *host_root, const struct kmsg_spec *spec, struct kmsg **out,
              struct error *err);
void kmsg_close(struct kmsg *kmsg); /* NULL is fine */

/* "6,1234,5678,-;text". Works in place. Returns false for anything but a record of the kernel's own. */
bool kmsg_parse(char *line, struct kmsg_record *record);
