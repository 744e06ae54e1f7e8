#include "cli/scrape.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/timer.h"
#include "kube/object.h"
#include "kube/pod.h"
#include "kube/sync.h"

#define AGENT_SELECTOR "app.kubernetes.io/name%%3Dgpusteward,app.kubernetes.io/component%%3Dagent"
#define MOST_AT_ONCE 32
#define PATIENCE (5 * SECOND)

struct fetch {
	json_t *result;
	size_t *under_way;
};

static void on_fetched(const struct kube_reply *reply, void *userdata)
{
	CLEANUP(freep) struct fetch *fetch = userdata;

	if (reply->ok)
		json_object_set(fetch->result, "text", reply->body);
	else
		json_set_text(fetch->result, "error", reply->error.text);
	(*fetch->under_way)--;
}

static void begin_fetch(struct session *session, const json_t *pod, json_t *result, size_t *under_way)
{
	const json_t *agent = json_find(json_at(pod, "spec.containers"), "name", "agent");
	json_int_t port = json_integer_value(
		json_at(json_find(json_at(agent, "ports"), "name", "metrics"), "containerPort"));
	CLEANUP(freep)
	char *path = xasprintf(POD_PATH_FORMAT ":%lld/proxy/metrics", json_text_at(pod, "metadata.namespace"),
	                       object_name(pod), port);
	struct fetch *fetch = NEW(struct fetch);

	*fetch = (struct fetch){ result, under_way };
	(*under_way)++;
	kube_send(session->api,
	          &(struct kube_request){ KUBE_GET_TEXT, path, NULL, PATIENCE, on_fetched, fetch });
}

static json_t *name_if_it_has_gpus(json_t *gpunode)
{
	return json_array_size(json_at(gpunode, "status.gpus"))
	               ? json_pack("{ss}", "node", object_name(gpunode))
	               : NULL;
}

json_t *scrape_agents(struct session *session)
{
	CLEANUP(json_decrefp)
	json_t *results = session->node ? json_pack("[{ss}]", "node", session->node)
	                                : session_list(session, GPUNODES_PATH, NULL, name_if_it_has_gpus);
	size_t index, under_way = 0;
	json_t *result;

	if (!results)
		return NULL;
	CLEANUP(kube_reply_clear)
	struct kube_reply pods = kube_await(
		session->api, KUBE_GET, NULL,
		PODS_PATH "?resourceVersion=0&labelSelector=" AGENT_SELECTOR "%s%s",
		session->node ? "&fieldSelector=spec.nodeName%3D" : "", session->node ? session->node : "");
	if (!pods.ok) {
		command_fail(EXIT_FAILED, "%s", pods.error.text);
		return NULL;
	}

	json_array_foreach(results, index, result) {
		const json_t *pod =
			json_find(json_at(pods.body, "items"), "spec.nodeName", json_text_at(result, "node"));

		while (under_way == MOST_AT_ONCE)
			loop_wait(session->loop, NEVER);
		if (pod)
			begin_fetch(session, pod, result, &under_way);
		else
			json_set_text(
				result, "error",
				"no agent pod runs there; check the name, or scrape a host service's port directly");
	}
	while (under_way)
		loop_wait(session->loop, NEVER);
	return MOVE(results);
}
