#include "kube/gpunode.h"
#include "kube/node.h"
#include "kube/pod.h"
#include "model/node.h"

static json_t *parse(const char *text)
{
	CLEANUP(freep) char *copy = xstrdup(text);

	for (char *quote; (quote = strchr(copy, '\''));)
		*quote = '"';
	return must(json_loads(copy, 0, NULL));
}

static json_t *status_of(struct node *node, enum plugin_state state)
{
	return gpunode_status(&(struct gpunode_facts){
		&node->hardware, LIBRARIES_AUTO, &(struct bookings){ 0 }, &(struct plugin_status){ state } });
}

static void collect_reason(const struct news *news, void *reasons)
{
	text_format((char *)reasons + strlen(reasons), 64, "%s%s ", news->reason,
	            news->is_warning ? "!" : "");
}

static void assert_news(const json_t *before, const json_t *after, const char *expected)
{
	char reasons[512] = "";

	gpunode_news(before, after, collect_reason, reasons);
	assert_string_equal(reasons, expected);
}

static void test_only_changes_are_news_and_a_phase_keeps_its_date(void **state)
{
	struct node *node = *state;

	node_add_ready(node, SLOT_1, UUID_A, 0);
	node_add_ready(node, SLOT_2, UUID_B, 1);
	CLEANUP(json_decrefp) json_t *first = status_of(node, PLUGIN_STOPPED);
	CLEANUP(json_decrefp) json_t *restarted = status_of(node, PLUGIN_SERVING);
	node_pull(node, SLOT_2);
	CLEANUP(json_decrefp) json_t *later = status_of(node, PLUGIN_STANDING_BACK);

	assert_news(NULL, first, "GPUReady GPUReady ");
	assert_news(first, restarted, "");
	assert_news(restarted, later, "GPULost! GPUPluginStandingBack ");

	gpunode_date_phases(first, NULL, 0);
	gpunode_date_phases(later, first, 60);
	assert_string_equal(json_text_at(json_array_get(json_at(later, "gpus"), 0), "since"),
	                    "1970-01-01T00:00:00Z");
	assert_string_equal(json_text_at(json_array_get(json_at(later, "gpus"), 1), "since"),
	                    "1970-01-01T00:01:00Z");
}

static void test_a_patch_holds_only_what_differs(void **state)
{
	CLEANUP(json_decrefp)
	json_t *node = parse(
		"{'status': {'capacity': {'nvidia.com/gpu': '2'}, 'allocatable': {'nvidia.com/gpu': '2'},"
		" 'conditions': [{'type': 'GPUReady', 'status': 'True', 'reason': 'R', 'message': 'M'}]}}");
	CLEANUP(json_decrefp)
	json_t *expected = parse(
		"{'allocatable': {'nvidia.com/gpu': '1'}, 'conditions': [{'type': 'GPUReady', 'status': 'True',"
		" 'reason': 'R', 'message': 'N', 'lastHeartbeatTime': '1970-01-01T00:00:00Z'}]}");
	CLEANUP(json_decrefp) json_t *patch = json_object();

	node_patch_count(patch, node, NVIDIA_RESOURCE, (struct gpu_count){ 2, 2 });
	node_patch_condition(patch, node, &(struct node_condition){ "True", "R", "M" }, 0);
	assert_int_equal(json_object_size(patch), 0);

	node_patch_count(patch, node, NVIDIA_RESOURCE, (struct gpu_count){ 2, 1 });
	node_patch_condition(patch, node, &(struct node_condition){ "True", "R", "N" }, 0);
	assert_true(json_equal(patch, expected));
}

static void test_a_static_pod_goes_by_the_uid_that_the_kubelet_knows(void **state)
{
	CLEANUP(json_decrefp)
	json_t *pod = parse(
		"{'metadata': {'uid': 'mirror', 'deletionTimestamp': 'x', 'annotations': {'kubernetes.io/config.mirror': 'hash'}},"
		" 'status': {'phase': 'Running'}}");

	assert_string_equal(pod_name(pod).uid, "hash");
	assert_false(pod_has_ended(pod));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		NODE_TEST(test_only_changes_are_news_and_a_phase_keeps_its_date),
		NODE_TEST(test_a_patch_holds_only_what_differs),
		NODE_TEST(test_a_static_pod_goes_by_the_uid_that_the_kubelet_knows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
