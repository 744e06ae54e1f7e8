#include "grpc/framing.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "base/alloc.h"

void grpc_frame(struct evbuffer *buffer, const ProtobufCMessage *message)
{
	size_t size = protobuf_c_message_get_packed_size(message);
	CLEANUP(freep) uint8_t *frame = xcalloc(GRPC_PREFIX_SIZE + size, 1);
	uint32_t length = htonl((uint32_t)size);

	memcpy(frame + 1, &length, sizeof(length));
	protobuf_c_message_pack(message, frame + GRPC_PREFIX_SIZE);
	evbuffer_add(buffer, frame, GRPC_PREFIX_SIZE + size);
}

ProtobufCMessage *grpc_unframe(struct evbuffer *body, const ProtobufCMessageDescriptor *type,
                               struct error *err)
{
	size_t size = evbuffer_get_length(body);
	const uint8_t *frame = evbuffer_pullup(body, -1);
	uint32_t length;

	if (size < GRPC_PREFIX_SIZE) {
		error_set(err, 0, "the message is missing");
		return NULL;
	}
	if (frame[0] != 0) {
		error_set(err, 0, "the message is compressed, which was not offered");
		return NULL;
	}
	memcpy(&length, frame + 1, sizeof(length));
	length = ntohl(length);
	if (length != size - GRPC_PREFIX_SIZE) {
		error_set(err, 0, "a message of %u bytes was announced, but %zu came", length,
		          size - GRPC_PREFIX_SIZE);
		return NULL;
	}
	ProtobufCMessage *message = protobuf_c_message_unpack(type, NULL, length, frame + GRPC_PREFIX_SIZE);
	if (!message)
		error_set(err, 0, "the message is not a valid %s", type->short_name);
	return message;
}

char *grpc_encode_text(const char *text)
{
	char *encoded = xcalloc(3 * strlen(text) + 1, 1), *end = encoded;

	for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
		if (*byte < ' ' || *byte > '~' || *byte == '%')
			end += sprintf(end, "%%%02X", *byte);
		else
			*end++ = (char)*byte;
	}
	return encoded;
}

void grpc_decode_text(char *text)
{
	char *end = text;

	while (*text) {
		if (text[0] == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
			*end++ = (char)strtol((char[]){ text[1], text[2], '\0' }, NULL, 16);
			text += 3;
		} else {
			*end++ = *text++;
		}
	}
	*end = '\0';
}
