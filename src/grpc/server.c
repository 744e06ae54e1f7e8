#include "grpc/server.h"

#include <event2/listener.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "grpc/transport.h"

#define MAX_CONNECTIONS 16 /* the kubelet needs one */

struct grpc_stream {
	LIST_ENTRY(grpc_stream) link;
	struct connection *connection;
	int32_t id;
	const struct grpc_method *method; /* NULL if we have none of that name */
	struct evbuffer *incoming, *outgoing;
	bool oversized, handled, finished;
	enum grpc_status status;
	char *status_text;
};

struct connection {
	LIST_ENTRY(connection) link;
	struct grpc_server *server;
	struct transport transport;
	LIST_HEAD(, grpc_stream) streams;
};

struct grpc_server {
	struct evconnlistener *listener;
	char *path;
	const struct grpc_method *methods;
	size_t n_methods;
	void *userdata;
	LIST_HEAD(, connection) connections;
	size_t n_connections;
	bool closing;
};

static void stream_free(struct grpc_stream *stream)
{
	struct grpc_server *server = stream->connection->server;

	if (stream->handled && !stream->finished && !server->closing)
		stream->method->on_abandoned(stream, server->userdata);
	LIST_REMOVE(stream, link);
	evbuffer_free(stream->incoming);
	evbuffer_free(stream->outgoing);
	free(stream->status_text);
	free(stream);
}

static void connection_free(void *userdata)
{
	struct connection *connection = userdata;

	while (!LIST_EMPTY(&connection->streams))
		stream_free(LIST_FIRST(&connection->streams));
	transport_close(&connection->transport);
	LIST_REMOVE(connection, link);
	connection->server->n_connections--;
	free(connection);
}

static void submit_status(nghttp2_session *session, const struct grpc_stream *stream)
{
	char status[8];

	TEXT_FORMAT(status, "%d", stream->status);
	nghttp2_nv trailers[] = { header("grpc-status", status),
		                  header("grpc-message", stream->status_text) };
	nghttp2_submit_trailer(session, stream->id, trailers, ARRAY_SIZE(trailers));
}

static ssize_t read_reply(nghttp2_session *session, int32_t id, uint8_t *buffer, size_t size, uint32_t *flags,
                          nghttp2_data_source *source, void *userdata)
{
	struct grpc_stream *stream = source->ptr;
	int taken = evbuffer_remove(stream->outgoing, buffer, size);

	if (stream->finished && evbuffer_get_length(stream->outgoing) == 0) {
		*flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
		submit_status(session, stream);
		return taken;
	}
	return taken > 0 ? taken : NGHTTP2_ERR_DEFERRED;
}

static void resume(struct grpc_stream *stream)
{
	nghttp2_session_resume_data(stream->connection->transport.session, stream->id);
	transport_flush(&stream->connection->transport);
}

void grpc_send(struct grpc_stream *stream, const ProtobufCMessage *message)
{
	grpc_frame(stream->outgoing, message);
	resume(stream);
}

void grpc_finish(struct grpc_stream *stream, enum grpc_status status, const char *text)
{
	stream->finished = true;
	stream->status = status;
	stream->status_text = grpc_encode_text(text);
	resume(stream);
}

static void dispatch(nghttp2_session *session, struct grpc_stream *stream)
{
	nghttp2_nv headers[] = { header(":status", "200"), header("content-type", "application/grpc") };
	nghttp2_data_provider reply = { .source.ptr = stream, .read_callback = read_reply };
	struct error err;

	nghttp2_submit_response(session, stream->id, headers, ARRAY_SIZE(headers), &reply);
	if (!stream->method) {
		grpc_finish(stream, GRPC_UNIMPLEMENTED, "no such method");
		return;
	}
	if (stream->oversized) {
		grpc_finish(stream, GRPC_RESOURCE_EXHAUSTED, "the request is larger than 4 MiB");
		return;
	}
	CLEANUP(message_freep)
	ProtobufCMessage *request = grpc_unframe(stream->incoming, stream->method->request_type, &err);
	if (!request) {
		grpc_finish(stream, GRPC_INTERNAL, err.text);
		return;
	}
	stream->handled = true;
	stream->method->handle(stream, request, stream->connection->server->userdata);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *userdata)
{
	struct connection *connection = userdata;

	if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
		return 0;

	struct grpc_stream *stream = NEW(struct grpc_stream);
	*stream = (struct grpc_stream){
		.connection = connection,
		.id = frame->hd.stream_id,
		.incoming = must(evbuffer_new()),
		.outgoing = must(evbuffer_new()),
	};
	LIST_INSERT_HEAD(&connection->streams, stream, link);
	return nghttp2_session_set_stream_user_data(session, stream->id, stream);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags, void *userdata)
{
	struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
	const struct grpc_server *server = ((struct connection *)userdata)->server;

	if (stream && header_is(name, ":path"))
		FOR_EACH(method, server->methods, server->n_methods)
			if (streq(method->path, (const char *)value))
				stream->method = method;
	return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data, size_t size,
                   void *userdata)
{
	struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, id);

	if (stream && !body_append(stream->incoming, data, size))
		stream->oversized = true;
	return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *userdata)
{
	struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
	bool carries_request = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;

	if (stream && carries_request && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
		dispatch(session, stream);
	return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t code, void *userdata)
{
	struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, id);

	if (stream)
		stream_free(stream);
	return 0;
}

static nghttp2_session *new_session(struct connection *connection)
{
	nghttp2_session_callbacks *callbacks = NULL;
	nghttp2_session *session = NULL;
	nghttp2_option *options = NULL;

	nghttp2_session_callbacks_new(&callbacks);
	nghttp2_session_callbacks_set_on_begin_headers_callback(must(callbacks), on_begin_headers);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);

	/* Older kubelets give the socket's path as the authority, which nghttp2 would reject. */
	nghttp2_option_new(&options);
	nghttp2_option_set_no_http_messaging(must(options), 1);

	nghttp2_session_server_new2(&session, callbacks, connection, options);
	nghttp2_option_del(options);
	nghttp2_session_callbacks_del(callbacks);
	return must(session);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
                      int peer_size, void *userdata)
{
	struct grpc_server *server = userdata;

	if (server->n_connections == MAX_CONNECTIONS) {
		close(fd);
		return;
	}
	struct connection *connection = NEW(struct connection);
	connection->server = server;
	connection->transport = (struct transport){
		.session = new_session(connection),
		.on_broken = connection_free,
		.userdata = connection,
	};
	transport_open(&connection->transport, evconnlistener_get_base(listener), fd);
	LIST_INSERT_HEAD(&server->connections, connection, link);
	server->n_connections++;
}

int grpc_server_open(struct event_base *loop, const char *path, const struct grpc_method *methods,
                     size_t count, void *userdata, struct grpc_server **out, struct error *err)
{
	struct sockaddr_un address;
	int fd = unix_socket(path, &address, err);

	if (fd < 0)
		return fd;
	unlink(path);
	if (fchmod(fd, 0600) < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, MAX_CONNECTIONS) < 0) {
		int r = error_errno(err, "cannot listen on %s", path);
		close(fd);
		return r;
	}

	struct grpc_server *server = NEW(struct grpc_server);
	*server = (struct grpc_server){
		.listener = must(evconnlistener_new(loop, on_accept, server,
		                                    LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd)),
		.path = xstrdup(path),
		.methods = methods,
		.n_methods = count,
		.userdata = userdata,
	};
	*out = server;
	return 0;
}

void grpc_server_close(struct grpc_server *server)
{
	if (!server)
		return;
	server->closing = true;
	unlink(server->path);
	evconnlistener_free(server->listener);
	while (!LIST_EMPTY(&server->connections))
		connection_free(LIST_FIRST(&server->connections));
	free(server->path);
	free(server);
}
