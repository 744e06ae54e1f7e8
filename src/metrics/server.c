#include "metrics/server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <netinet/in.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"

#define MOST_CONNECTIONS 32
#define REQUEST_LIMIT 8192
#define LIFETIME (10 * SECOND)

struct connection {
	TAILQ_ENTRY(connection) link;
	struct metrics_server *server;
	int fd;
	struct event *ready;
	struct timer *deadline;
	struct evbuffer *answer; /* once the request is whole */
	size_t size;
	char request[REQUEST_LIMIT + 1];
};

struct metrics_server {
	struct event_base *loop;
	struct metrics_source source;
	int fd;
	struct event *incoming;
	TAILQ_HEAD(, connection) connections; /* the oldest first */
	size_t count;
};

static void hang_up(void *userdata)
{
	struct connection *connection = userdata;

	TAILQ_REMOVE(&connection->server->connections, connection, link);
	connection->server->count--;
	event_free(connection->ready);
	timer_free(connection->deadline);
	if (connection->answer)
		evbuffer_free(connection->answer);
	close(connection->fd);
	free(connection);
}

static bool asks_for(const char *target, const char *path)
{
	const char *rest = text_after(target, path);

	return rest && rest[0] && strchr(" ?", rest[0]);
}

/* Writes the body, and returns the status. */
static const char *route(const struct metrics_source *source, const char *request, FILE *body)
{
	const char *target = text_after(request, text_after(request, "HEAD ") ? "HEAD " : "GET ");

	if (!target)
		return "405 Method Not Allowed";
	if (asks_for(target, "/metrics")) {
		source->write(body, source->userdata);
		return "200 OK";
	}
	if (asks_for(target, "/readyz") && !source->is_ready(source->userdata))
		return "503 Service Unavailable";

	bool is_check =
		asks_for(target, "/healthz") || asks_for(target, "/health") || asks_for(target, "/readyz");
	fputs(is_check ? "OK\n" : "gpusteward serves /metrics, /healthz and /readyz.\n", body);
	return is_check || asks_for(target, "/") ? "200 OK" : "404 Not Found";
}

static void on_writable(evutil_socket_t fd, short what, void *userdata)
{
	struct connection *connection = userdata;

	if ((evbuffer_write(connection->answer, fd) < 0 && errno != EAGAIN) ||
	    evbuffer_get_length(connection->answer) == 0)
		hang_up(connection);
}

static void answer(struct connection *connection, bool is_whole)
{
	CLEANUP(freep) char *body = NULL;
	size_t size = 0;
	FILE *stream = must(open_memstream(&body, &size));
	const char *status = is_whole ? route(&connection->server->source, connection->request, stream)
	                              : "431 Request Header Fields Too Large";

	fclose(stream);
	connection->answer = must(evbuffer_new());
	evbuffer_add_printf(connection->answer,
	                    "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
	                    "Content-Length: %zu\r\nConnection: close\r\n\r\n",
	                    status, size);
	if (!text_after(connection->request, "HEAD "))
		evbuffer_add(connection->answer, body, size);

	event_free(connection->ready);
	connection->ready = must(event_new(connection->server->loop, connection->fd, EV_WRITE | EV_PERSIST,
	                                   on_writable, connection));
	event_add(connection->ready, NULL);
}

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	struct connection *connection = userdata;
	ssize_t got = read(fd, connection->request + connection->size, REQUEST_LIMIT - connection->size);

	if (got <= 0) {
		if (got == 0 || errno != EAGAIN)
			hang_up(connection);
		return;
	}
	connection->size += (size_t)got;
	bool is_whole = strstr(connection->request, "\r\n\r\n") || strstr(connection->request, "\n\n");
	if (is_whole || connection->size == REQUEST_LIMIT)
		answer(connection, is_whole);
}

/* One for each turn of the loop, so that a crowd cannot keep it from its other work. */
static void on_incoming(evutil_socket_t listener, short what, void *userdata)
{
	struct metrics_server *server = userdata;
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0)
		return;
	/* An honest client is done in a moment, so the oldest is the one that dawdles. */
	if (server->count == MOST_CONNECTIONS)
		hang_up(TAILQ_FIRST(&server->connections));

	struct connection *connection = NEW(struct connection);
	connection->server = server;
	connection->fd = fd;
	connection->ready = must(event_new(server->loop, fd, EV_READ | EV_PERSIST, on_readable, connection));
	connection->deadline = timer_new(server->loop, hang_up, connection);
	event_add(connection->ready, NULL);
	timer_set(connection->deadline, clock_now() + LIFETIME);
	TAILQ_INSERT_TAIL(&server->connections, connection, link);
	server->count++;
}

struct endpoint {
	struct sockaddr_storage address;
	int size;
};

/* `any` stands in for a missing host. */
static bool parse_endpoint(const char *text, const char *any, struct endpoint *endpoint)
{
	CLEANUP(freep) char *whole = xasprintf("%s%s", text[0] == ':' ? any : "", text);
	const char *colon = strrchr(whole, ':');
	int64_t port;

	endpoint->size = sizeof(endpoint->address);
	return colon && text_to_int(colon + 1, 10, &port) && port > 0 &&
	       (whole[0] == '[' || colon == strchr(whole, ':')) &&
	       evutil_parse_sockaddr_port(whole, (struct sockaddr *)&endpoint->address, &endpoint->size) == 0;
}

int metrics_address_check(const char *address, struct error *err)
{
	if (!address[0] || parse_endpoint(address, "0.0.0.0", &(struct endpoint){ 0 }))
		return 0;
	return error_set(err, -EINVAL,
	                 "--listen must be like :9400, 10.0.0.1:9400 or [::1]:9400, or empty for none");
}

static int listen_at(const char *address, const char *any, struct error *err)
{
	struct endpoint endpoint = { 0 };

	parse_endpoint(address, any, &endpoint);
	int fd = socket(endpoint.address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd >= 0) {
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
		if (bind(fd, (struct sockaddr *)&endpoint.address, (socklen_t)endpoint.size) == 0 &&
		    listen(fd, SOMAXCONN) == 0)
			return fd;
	}
	int r = error_errno(err, "no metrics are served, since --listen %s cannot be used", address);
	closep(&fd);
	return r;
}

struct metrics_server *metrics_server_new(struct event_base *loop, const char *address,
                                          const struct metrics_source *source)
{
	struct error err;

	if (!address[0])
		return NULL;

	int fd = listen_at(address, "[::]", &err);
	/* The kernel may have no IPv6. */
	if (fd < 0 && fd != -EADDRINUSE)
		fd = listen_at(address, "0.0.0.0", &err);
	if (fd < 0) {
		log_warning("%s", err.text);
		return NULL;
	}

	struct metrics_server *server = NEW(struct metrics_server);
	*server = (struct metrics_server){ loop, *source, fd };
	TAILQ_INIT(&server->connections);
	server->incoming = must(event_new(loop, fd, EV_READ | EV_PERSIST, on_incoming, server));
	event_add(server->incoming, NULL);
	return server;
}

void metrics_server_free(struct metrics_server *server)
{
	if (!server)
		return;
	for (struct connection *connection = TAILQ_FIRST(&server->connections), *next; connection;
	     connection = next) {
		next = TAILQ_NEXT(connection, link);
		hang_up(connection);
	}
	event_free(server->incoming);
	close(server->fd);
	free(server);
}
