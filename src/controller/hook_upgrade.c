#include <errno.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/yaml.h"
#include "controller/hooks.h"
#include "kube/chartspec.h"
#include "kube/object.h"
#include "kube/policy.h"
#include "kube/sync.h"

#define CRDS_PATH "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
#define ATTEMPTS 20

static int load(const char *directory, const char *name, json_t **out, struct error *err)
{
	struct path path = path_format("%s/%s", directory, name);
	CLEANUP(freep) char *text = NULL;
	size_t size;
	int r = file_read(path.text, YAML_SIZE_LIMIT, &text, &size, err);

	if (r < 0)
		return r;
	r = yaml_to_json(text, size, out, err);
	return r < 0 ? error_wrap(err, r, "%s", path.text) : 0;
}

/* Creates `wanted`, or has `update` bring the live object in line with it. */
static int try_to_apply(struct kube_client *api, const char *collection, const json_t *wanted,
                        void (*update)(json_t *live, const json_t *wanted), struct error *err)
{
	CLEANUP(kube_reply_clear)
	struct kube_reply live = kube_await(api, KUBE_GET, NULL, "%s/%s", collection, object_name(wanted));

	if (!live.ok && !kube_reply_is_absence(&live))
		return error_set(err, -EIO, "%s", live.error.text);
	if (live.ok)
		update(live.body, wanted);

	CLEANUP(kube_reply_clear)
	struct kube_reply reply =
		live.ok ? kube_await(api, KUBE_UPDATE, live.body, "%s/%s", collection, object_name(wanted))
			: kube_await(api, KUBE_CREATE, wanted, "%s", collection);
	return reply.ok ? 0 : error_set(err, -EIO, "%s", reply.error.text);
}

/* Our rights and a changed CRD each take a moment to come into force, and the controller writes too. */
static int apply(struct kube_client *api, const char *collection, const json_t *wanted,
                 void (*update)(json_t *live, const json_t *wanted), struct error *err)
{
	for (int attempt = 1; try_to_apply(api, collection, wanted, update, err) < 0; attempt++) {
		if (attempt == ATTEMPTS)
			return error_wrap(err, -EIO, "cannot apply %s", object_name(wanted));
		kube_pause(api, 500 * MSEC);
	}
	log_info("applied %s %s", json_text_at(wanted, "kind"), object_name(wanted));
	return 0;
}

static void update_crd(json_t *live, const json_t *wanted)
{
	json_object_set(live, "spec", json_at(wanted, "spec"));
}

/* A policy that the chart did not make is changed only from the next upgrade on. */
static void update_policy(json_t *live, const json_t *wanted)
{
	CLEANUP(json_decrefp) json_t *before = object_record(live, CHART_SPEC_ANNOTATION);

	if (before)
		json_object_set_new(live, "spec",
		                    chart_spec_merge(json_at(live, "spec"), before, json_at(wanted, "spec")));
	patch_record(live, CHART_SPEC_ANNOTATION, json_at(wanted, "spec"));
}

static int apply_policy(struct kube_client *api, const char *directory, struct error *err)
{
	CLEANUP(json_decrefp) json_t *spec = NULL;
	int r = load(directory, "policy.json", &spec, err);

	if (r < 0)
		return r == -ENOENT ? 0 : r;

	CLEANUP(json_decrefp)
	json_t *policy = must(json_pack("{ss ss s{ss} sO}", "apiVersion", API_VERSION, "kind", "GPUPolicy",
	                                "metadata", "name", POLICY_NAME, "spec", spec));
	patch_record(policy, CHART_SPEC_ANNOTATION, spec);
	return apply(api, POLICIES_PATH, policy, update_policy, err);
}

int hook_upgrade(struct kube_client *api, const char *directory, struct error *err)
{
	static const char *const files[] = { "gpunodes.yaml", "gpupolicies.yaml" };

	FOR_EACH(file, files, ARRAY_SIZE(files)) {
		CLEANUP(json_decrefp) json_t *crd = NULL;
		int r = load(directory, *file, &crd, err);

		if (r == 0)
			r = apply(api, CRDS_PATH, crd, update_crd, err);
		if (r < 0)
			return r;
	}
	return apply_policy(api, directory, err);
}
