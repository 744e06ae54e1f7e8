#include "kube/pod.h"

#include "base/text.h"

struct pod_name pod_name(const json_t *pod)
{
	/* The kubelet knows a static pod by this, and not by the UID of its mirror in the API. */
	json_t *mirrored =
		json_object_get(json_at(pod, "metadata.annotations"), "kubernetes.io/config.mirror");
	struct pod_name name;

	TEXT_COPY(name.uid,
	          json_is_string(mirrored) ? json_string_value(mirrored) : json_text_at(pod, "metadata.uid"));
	TEXT_COPY(name.namespace, json_text_at(pod, "metadata.namespace"));
	TEXT_COPY(name.name, json_text_at(pod, "metadata.name"));
	return name;
}

bool pod_has_ended(const json_t *pod)
{
	const char *phase = json_text_at(pod, "status.phase");

	return streq(phase, "Succeeded") || streq(phase, "Failed");
}
