/* state-v1.json is what the first release wrote. Every later one must open it; never edit it. */
#include "agent/state.h"
#include "model/node.h"

static struct agent_state restored;

static json_t *stored(void)
{
	return must(json_load_file(UNIT_SOURCE_DIR "/agent/state-v1.json", 0, NULL));
}

static int restore(json_t *json, const char *boot_id, struct error *err)
{
	memset(&restored, 0, sizeof(restored));
	return state_from_json(json, boot_id, HOUR, &restored, err);
}

static void test_format_1_opens_whole_and_the_gpu_is_ready_without_a_probe(void **state)
{
	CLEANUP(json_decrefp) json_t *json = stored();
	struct node *node = *state;
	struct error err;

	assert_int_equal(restore(json, "this-boot", &err), 0);
	CLEANUP(json_decrefp) json_t *again = state_to_json(&restored, "this-boot");
	assert_true(json_equal(json, again));

	node->hardware = restored.hardware;
	node_plug(node, SLOT_1, NVIDIA_MODULE);
	assert_phase(node, UUID_A, "Ready");
	assert_int_equal(node_begin_probe(node), 1);
}

static void test_after_a_reboot_only_the_claim_is_believed(void **state)
{
	CLEANUP(json_decrefp) json_t *json = stored();
	struct error err;

	json_object_set_new(json, "stoodBack", json_true());
	assert_int_equal(restore(json, "another-boot", &err), 0);
	assert_int_equal(restored.hardware.inventory.count, 0);
	assert_true(restored.claim.stood_back && restored.claim.rival_seen_at == HOUR);
}

static void assert_refused(json_t *json, const char *complaint)
{
	struct error err;

	assert_true(restore(json, "this-boot", &err) < 0);
	assert_contains(err.text, complaint);
	assert_true(restored.hardware.inventory.count == 0 && !restored.claim.served);
}

static void test_damage_is_named_and_nothing_of_the_file_is_used(void **state)
{
	CLEANUP(json_decrefp) json_t *json = stored();
	json_t *gpus = json_at(json, "gpus"), *gpu = json_array_get(gpus, 0);

	json_array_append(gpus, gpu);
	assert_refused(json, "is there twice");
	json_object_set_new(gpu, "uuid", json_string("../../etc/passwd"));
	assert_refused(json, "impossible values");
	json_object_del(gpu, "minor");
	assert_refused(json, "minor");
	json_object_set_new(json, "version", json_integer(2));
	assert_refused(json, "from a later release");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		NODE_TEST(test_format_1_opens_whole_and_the_gpu_is_ready_without_a_probe),
		NODE_TEST(test_after_a_reboot_only_the_claim_is_believed),
		NODE_TEST(test_damage_is_named_and_nothing_of_the_file_is_used),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
