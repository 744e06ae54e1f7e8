#include "kube/event.h"

#include <event2/util.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"

static json_t *subject(const char *node_name, const struct pod_name *pod)
{
	if (pod->name[0])
		return json_pack("{ss ss ss ss ss}", "apiVersion", "v1", "kind", "Pod", "namespace",
		                 pod->namespace, "name", pod->name, "uid", pod->uid);
	/* The name as the UID is the kubelet's convention, and the one that kubectl looks for. */
	return json_pack("{ss ss ss ss}", "apiVersion", "v1", "kind", "Node", "name", node_name, "uid",
	                 node_name);
}

json_t *news_to_event(const char *node_name, const struct news *news)
{
	json_t *event = must(json_pack("{ss ss si}", "apiVersion", "v1", "kind", "Event", "count", 1));
	usec_t now = clock_wall();
	struct time_text stamp = timestamp_format(now / SECOND);
	uint32_t noise;

	/* Named here, so that sending it again cannot make a second one. The names sort by time. */
	evutil_secure_rng_get_bytes(&noise, sizeof(noise));
	json_object_set_new(event, "metadata",
	                    json_pack("{so ss}", "name",
	                              json_sprintf("gpusteward.%" PRIx64 "%08" PRIx32, now, noise),
	                              "namespace", news->pod.name[0] ? news->pod.namespace : "default"));
	json_object_set_new(event, "involvedObject", subject(node_name, &news->pod));
	json_object_set_new(event, "source",
	                    json_pack("{ss ss}", "component", "gpusteward", "host", node_name));
	json_set_text(event, "type", news->is_warning ? "Warning" : "Normal");
	json_set_text(event, "reason", news->reason);
	json_set_text(event, "message", news->message);
	json_set_text(event, "firstTimestamp", stamp.text);
	json_set_text(event, "lastTimestamp", stamp.text);
	return event;
}

char *event_path(const json_t *event)
{
	return xasprintf("/api/v1/namespaces/%s/events", json_text_at(event, "metadata.namespace"));
}
