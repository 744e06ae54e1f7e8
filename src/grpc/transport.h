/* An nghttp2 session on a unix socket and the event loop. Private to this folder. */
#pragma once

#include <event2/bufferevent.h>
#include <nghttp2/nghttp2.h>
#include <stdbool.h>
#include <sys/un.h>

#include "base/error.h"

struct transport {
	nghttp2_session *session;
	struct bufferevent *socket;
	struct event *flush;
	/* Called outside nghttp2's callbacks, so it may close the transport; it must. */
	void (*on_broken)(void *userdata);
	void *userdata;
};

/* Takes over `fd`. The caller has set `session`, `on_broken` and `userdata`. */
void transport_open(struct transport *transport, struct event_base *loop, int fd);
void transport_close(struct transport *transport);

/* Sends what was submitted, on the next turn of the loop; so it may be called from anywhere. */
void transport_flush(struct transport *transport);

nghttp2_nv header(const char *name, const char *value);
bool header_is(const uint8_t *name, const char *expected);

/* Appends to a body unless that would pass the limit for a message. */
bool body_append(struct evbuffer *body, const uint8_t *data, size_t size);

/* Returns a non-blocking socket for `path`, neither bound nor connected, or a negative errno. */
int unix_socket(const char *path, struct sockaddr_un *address, struct error *err);
