/* A gRPC server on a unix socket, for methods that take one request and give one reply or a stream. */
#pragma once

#include <event2/event.h>

#include "grpc/framing.h"

struct grpc_server;
struct grpc_stream;

/* Neither callback may close the server. */
struct grpc_method {
	const char *path; /* "/package.Service/Method" */
	const ProtobufCMessageDescriptor *request_type;
	/* `stream` is good until grpc_finish is called or `on_abandoned` names it. */
	void (*handle)(struct grpc_stream *stream, const ProtobufCMessage *request, void *userdata);
	/* For a method that does not finish at once: the peer has gone. */
	void (*on_abandoned)(struct grpc_stream *stream, void *userdata);
};

/* Replaces whatever is at `path`. `methods` must outlive the server. */
int grpc_server_open(struct event_base *loop, const char *path, const struct grpc_method *methods,
                     size_t count, void *userdata, struct grpc_server **out, struct error *err);

/* Cuts every connection without calling back, and removes the socket. NULL is fine. */
void grpc_server_close(struct grpc_server *server);

void grpc_send(struct grpc_stream *stream, const ProtobufCMessage *message);
void grpc_finish(struct grpc_stream *stream, enum grpc_status status, const char *text);
