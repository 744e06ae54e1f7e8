#include "kube/sync.h"

#include "base/text.h"
#include "kube/stream.h"

#define TIMEOUT (10 * SECOND)

struct awaited {
	struct kube_reply reply;
	bool arrived;
};

static void on_reply(const struct kube_reply *reply, void *userdata)
{
	*(struct awaited *)userdata = (struct awaited){ *reply, true };
	json_incref(reply->body);
}

struct kube_reply kube_await(struct kube_client *client, enum kube_verb verb, const json_t *body,
                             const char *path_format, ...)
{
	struct awaited awaited = { .arrived = false };
	char path[1024];
	va_list args;

	va_start(args, path_format);
	text_vformat(path, sizeof(path), path_format, args);
	va_end(args);

	kube_send(client, &(struct kube_request){ verb, path, body, TIMEOUT, on_reply, &awaited });
	while (!awaited.arrived)
		event_base_loop(kube_client_loop(client), EVLOOP_ONCE);
	return awaited.reply;
}

void kube_reply_clear(struct kube_reply *reply)
{
	json_decref(MOVE(reply->body));
}

bool kube_reply_is_absence(const struct kube_reply *reply)
{
	return reply->status == HTTP_NOT_FOUND && json_text_at(reply->body, "details.name")[0];
}
