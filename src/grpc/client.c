#include "grpc/client.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/timer.h"
#include "grpc/transport.h"

struct grpc_call {
	struct transport transport;
	struct evbuffer *outgoing, *incoming;
	struct timer *conclusion; /* fires at the deadline, or as soon as the outcome is known */
	bool concluded;
	struct grpc_reply reply;
	char *socket;
	const ProtobufCMessageDescriptor *reply_type;
	void (*on_reply)(const struct grpc_reply *reply, void *userdata);
	void *userdata;
};

static void conclude(struct grpc_call *call)
{
	call->concluded = true;
	timer_set(call->conclusion, 0);
}

static void fail(struct grpc_call *call, enum grpc_status status, const char *why)
{
	if (call->concluded)
		return;
	call->reply.status = status;
	error_set(&call->reply.error, 0, "%s %s", call->socket, why);
	conclude(call);
}

static void on_conclusion(void *userdata)
{
	struct grpc_call *call = userdata;
	CLEANUP(message_freep) ProtobufCMessage *message = NULL;

	fail(call, GRPC_DEADLINE_EXCEEDED, "did not answer in time");
	struct grpc_reply reply = call->reply;
	if (reply.status == GRPC_OK) {
		message = grpc_unframe(call->incoming, call->reply_type, &reply.error);
		reply.message = message;
		reply.status = message ? GRPC_OK : GRPC_INTERNAL;
	} else if (!reply.error.text[0]) {
		error_set(&reply.error, 0, "%s answered with gRPC status %d", call->socket, reply.status);
	}

	void (*on_reply)(const struct grpc_reply *, void *) = call->on_reply;
	void *reply_userdata = call->userdata;
	grpc_cancel(call);
	on_reply(&reply, reply_userdata);
}

/* The status comes in the trailers, or in the only header block if there is no message. */
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags, void *userdata)
{
	struct grpc_call *call = userdata;
	int64_t status;

	if (call->concluded)
		return 0;
	if (header_is(name, "grpc-status") && text_to_int((const char *)value, 10, &status)) {
		call->reply.status =
			status >= 0 && status <= UINT8_MAX ? (enum grpc_status)status : GRPC_UNKNOWN;
	} else if (header_is(name, "grpc-message")) {
		TEXT_COPY(call->reply.error.text, (const char *)value);
		grpc_decode_text(call->reply.error.text);
	}
	return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data, size_t size,
                   void *userdata)
{
	struct grpc_call *call = userdata;

	if (!body_append(call->incoming, data, size))
		fail(call, GRPC_RESOURCE_EXHAUSTED, "sent a reply of more than 4 MiB");
	return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t code, void *userdata)
{
	if (code == NGHTTP2_NO_ERROR)
		conclude(userdata);
	else
		fail(userdata, GRPC_UNAVAILABLE, "reset the call");
	return 0;
}

static void on_broken(void *userdata)
{
	struct grpc_call *call = userdata;

	transport_close(&call->transport);
	fail(call, GRPC_UNAVAILABLE, "closed the connection");
}

static ssize_t read_request(nghttp2_session *session, int32_t id, uint8_t *buffer, size_t size,
                            uint32_t *flags, nghttp2_data_source *source, void *userdata)
{
	struct grpc_call *call = userdata;
	int taken = evbuffer_remove(call->outgoing, buffer, size);

	if (evbuffer_get_length(call->outgoing) == 0)
		*flags |= NGHTTP2_DATA_FLAG_EOF;
	return taken;
}

static int connect_to(const char *path, struct error *err)
{
	struct sockaddr_un address;
	int fd = unix_socket(path, &address, err);

	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		int r = error_errno(err, "cannot connect to %s", path);
		close(fd);
		return r;
	}
	return fd;
}

static void submit(struct grpc_call *call, struct event_base *loop, int fd, const char *method)
{
	nghttp2_session_callbacks *callbacks = NULL;
	nghttp2_nv headers[] = {
		header(":method", "POST"),
		header(":scheme", "http"),
		header(":path", method),
		header(":authority", "localhost"),
		header("content-type", "application/grpc"),
		header("te", "trailers"),
		header("user-agent", "gpusteward/" GPUSTEWARD_VERSION),
	};

	nghttp2_session_callbacks_new(&callbacks);
	nghttp2_session_callbacks_set_on_header_callback(must(callbacks), on_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
	call->transport = (struct transport){ .on_broken = on_broken, .userdata = call };
	nghttp2_session_client_new(&call->transport.session, callbacks, call);
	nghttp2_session_callbacks_del(callbacks);

	must(call->transport.session);
	transport_open(&call->transport, loop, fd);
	nghttp2_submit_request(call->transport.session, NULL, headers, ARRAY_SIZE(headers),
	                       &(nghttp2_data_provider){ .read_callback = read_request }, NULL);
}

struct grpc_call *grpc_call(struct event_base *loop, const struct grpc_request *request)
{
	struct grpc_call *call = NEW(struct grpc_call);

	*call = (struct grpc_call){
		.outgoing = must(evbuffer_new()),
		.incoming = must(evbuffer_new()),
		.conclusion = timer_new(loop, on_conclusion, call),
		.reply.status = GRPC_UNKNOWN,
		.socket = xstrdup(request->socket),
		.reply_type = request->reply_type,
		.on_reply = request->on_reply,
		.userdata = request->userdata,
	};
	int fd = connect_to(request->socket, &call->reply.error);
	if (fd < 0) {
		call->reply.status = GRPC_UNAVAILABLE;
		conclude(call);
		return call;
	}
	grpc_frame(call->outgoing, request->message);
	submit(call, loop, fd, request->method);
	timer_set(call->conclusion, clock_now() + request->timeout);
	return call;
}

void grpc_cancel(struct grpc_call *call)
{
	if (!call)
		return;
	transport_close(&call->transport);
	evbuffer_free(call->outgoing);
	evbuffer_free(call->incoming);
	timer_free(call->conclusion);
	free(call->socket);
	free(call);
}

bool grpc_socket_is_live(const char *path)
{
	struct error ignored;
	CLEANUP(closep) int fd = connect_to(path, &ignored);

	return fd >= 0 || fd == -EAGAIN; /* a full backlog has an owner too */
}
