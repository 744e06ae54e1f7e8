/* What gRPC adds to HTTP/2: a five-byte prefix on each message, and a status with its text. */
#pragma once

#include <event2/buffer.h>
#include <protobuf-c/protobuf-c.h>

#include "base/error.h"

#define GRPC_PREFIX_SIZE 5
#define GRPC_MESSAGE_LIMIT ((size_t)4 << 20) /* the kubelet's own */

enum grpc_status {
	GRPC_OK = 0,
	GRPC_UNKNOWN = 2,
	GRPC_DEADLINE_EXCEEDED = 4,
	GRPC_RESOURCE_EXHAUSTED = 8,
	GRPC_FAILED_PRECONDITION = 9,
	GRPC_UNIMPLEMENTED = 12,
	GRPC_INTERNAL = 13,
	GRPC_UNAVAILABLE = 14,
};

static inline void message_free(ProtobufCMessage *message)
{
	protobuf_c_message_free_unpacked(message, NULL);
}
DEFINE_CLEANUP(ProtobufCMessage *, message_free)

void grpc_frame(struct evbuffer *buffer, const ProtobufCMessage *message);

/* Decodes the whole body of a request or reply, which must be exactly one message. NULL on failure. */
ProtobufCMessage *grpc_unframe(struct evbuffer *body, const ProtobufCMessageDescriptor *type,
                               struct error *err);

/* The percent-encoding of the grpc-message header. The caller frees the result. */
char *grpc_encode_text(const char *text);
void grpc_decode_text(char *text); /* in place; a broken escape stays as it is */
