#include "grpc/transport.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/text.h"
#include "grpc/framing.h"

static void on_flush(evutil_socket_t fd, short what, void *userdata)
{
	struct transport *transport = userdata;
	const uint8_t *data;
	ssize_t size;

	while ((size = nghttp2_session_mem_send(transport->session, &data)) > 0)
		bufferevent_write(transport->socket, data, (size_t)size);
	if (size < 0 || (!nghttp2_session_want_read(transport->session) &&
	                 !nghttp2_session_want_write(transport->session)))
		transport->on_broken(transport->userdata);
}

static void on_readable(struct bufferevent *socket, void *userdata)
{
	struct transport *transport = userdata;
	struct evbuffer *input = bufferevent_get_input(socket);
	size_t size = evbuffer_get_length(input);

	if (nghttp2_session_mem_recv(transport->session, evbuffer_pullup(input, -1), size) < 0) {
		transport->on_broken(transport->userdata);
		return;
	}
	evbuffer_drain(input, size);
	transport_flush(transport);
}

static void on_socket_closed(struct bufferevent *socket, short what, void *userdata)
{
	struct transport *transport = userdata;

	transport->on_broken(transport->userdata);
}

void transport_open(struct transport *transport, struct event_base *loop, int fd)
{
	nghttp2_settings_entry settings = { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 32 };

	transport->socket = must(bufferevent_socket_new(loop, fd, 0));
	transport->flush = must(event_new(loop, -1, 0, on_flush, transport));
	bufferevent_setcb(transport->socket, on_readable, NULL, on_socket_closed, transport);
	bufferevent_enable(transport->socket, EV_READ | EV_WRITE);
	nghttp2_submit_settings(transport->session, NGHTTP2_FLAG_NONE, &settings, 1);
	transport_flush(transport);
}

void transport_close(struct transport *transport)
{
	if (!transport->socket)
		return;

	/* Closed here and now: libevent would leave it to a later turn, after whatever we do next. */
	int fd = bufferevent_getfd(transport->socket);
	bufferevent_disable(transport->socket, EV_READ | EV_WRITE);
	bufferevent_free(MOVE(transport->socket));
	close(fd);
	event_free(transport->flush);
	nghttp2_session_del(transport->session);
}

void transport_flush(struct transport *transport)
{
	event_active(transport->flush, 0, 0);
}

nghttp2_nv header(const char *name, const char *value)
{
	return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
		             NGHTTP2_NV_FLAG_NONE };
}

bool header_is(const uint8_t *name, const char *expected)
{
	return streq((const char *)name, expected); /* nghttp2 ends names and values with NUL */
}

bool body_append(struct evbuffer *body, const uint8_t *data, size_t size)
{
	return evbuffer_get_length(body) + size <= GRPC_PREFIX_SIZE + GRPC_MESSAGE_LIMIT &&
	       evbuffer_add(body, data, size) == 0;
}

int unix_socket(const char *path, struct sockaddr_un *address, struct error *err)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (!TEXT_COPY(address->sun_path, path))
		return error_set(err, -ENAMETOOLONG,
		                 "%s is longer than the %zu bytes that a socket's path may have", path,
		                 sizeof(address->sun_path) - 1);

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return fd < 0 ? error_errno(err, "cannot make a socket for %s", path) : fd;
}
