#include "unit.h"

#include "model/claim.h"

static enum claim_verdict at(struct claim *claim, usec_t now, bool rival, bool foreign_bookings)
{
	return claim_update(claim, &(struct claim_inputs){ rival, foreign_bookings, 5 * MINUTE, now });
}

static void test_a_vacant_resource_is_taken_at_once(void **state)
{
	assert_int_equal(at(&(struct claim){ 0 }, 0, false, false), CLAIM_OURS);
}

static void test_a_rival_has_five_unbroken_minutes_to_return(void **state)
{
	struct claim claim = { 0 };

	assert_int_equal(at(&claim, HOUR, true, false), CLAIM_RIVAL_PRESENT);
	assert_int_equal(at(&claim, HOUR + 4 * MINUTE, false, false), CLAIM_RIVAL_MAY_RETURN);
	assert_int_equal(at(&claim, HOUR + 4 * MINUTE, true, false), CLAIM_RIVAL_PRESENT);
	assert_int_equal(at(&claim, HOUR + 9 * MINUTE - 1, false, false), CLAIM_RIVAL_MAY_RETURN);
	assert_int_equal(at(&claim, HOUR + 9 * MINUTE, false, false), CLAIM_OURS);
	assert_false(claim.stood_back);
}

static void test_foreign_bookings_bar_a_takeover_but_do_not_end_our_service(void **state)
{
	assert_int_equal(at(&(struct claim){ 0 }, HOUR, false, true), CLAIM_RIVALS_PODS_REMAIN);
	assert_int_equal(at(&(struct claim){ .served = true }, HOUR, false, true), CLAIM_OURS);
}

static void test_sockets_are_told_apart_by_name(void **state)
{
	assert_int_equal(claim_classify_socket("nvidia-gpu.sock", NVIDIA_RESOURCE), RIVAL_SAME_RESOURCE);
	assert_int_equal(claim_classify_socket("nvidiaGPU-1700000000.sock", NVIDIA_RESOURCE),
	                 RIVAL_SAME_RESOURCE);
	assert_int_equal(claim_classify_socket("nvidia-mig-1g.5gb.sock", NVIDIA_RESOURCE), RIVAL_SAME_GPUS);
	assert_int_equal(claim_classify_socket("amd.com_gpu", "amd.com/gpu"), RIVAL_SAME_RESOURCE);
	assert_int_equal(claim_classify_socket("nvidia-gpu.sock", "amd.com/gpu"), RIVAL_NONE);
	assert_int_equal(claim_classify_socket("gpusteward-nvidia.com-gpu.sock", NVIDIA_RESOURCE),
	                 RIVAL_NONE);
	assert_int_equal(claim_classify_socket("rdma_shared_device_a.sock", NVIDIA_RESOURCE), RIVAL_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_vacant_resource_is_taken_at_once),
		cmocka_unit_test(test_a_rival_has_five_unbroken_minutes_to_return),
		cmocka_unit_test(test_foreign_bookings_bar_a_takeover_but_do_not_end_our_service),
		cmocka_unit_test(test_sockets_are_told_apart_by_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
