/* Unary calls. Each has a connection of its own: on a unix socket that is cheap, and nothing goes stale. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "base/clock.h"
#include "grpc/framing.h"

struct grpc_call;

struct grpc_reply {
	enum grpc_status status;
	const ProtobufCMessage *message; /* borrowed; NULL unless the status is GRPC_OK */
	struct error error;
};

struct grpc_request {
	const char *socket;
	const char *method; /* "/package.Service/Method" */
	const ProtobufCMessage *message;
	const ProtobufCMessageDescriptor *reply_type;
	usec_t timeout;
	/* Called once, from the loop, even if connecting fails. The call is gone by then. */
	void (*on_reply)(const struct grpc_reply *reply, void *userdata);
	void *userdata;
};

struct grpc_call *grpc_call(struct event_base *loop, const struct grpc_request *request);
void grpc_cancel(struct grpc_call *call); /* NULL is fine */

/* Whether somebody listens on a socket, whose file outlives its owner. It hangs up at once. */
bool grpc_socket_is_live(const char *path);
