#include "unit.h"

#include "cli/selection.h"

static void test_a_gpu_is_named_as_any_tool_spells_it(void **state)
{
	static const char *const good[] = { "GPU-0669be6c-1941", "gpu-0669BE", "0669",
		                            "0000:3b:00.0",      "3b:00.0",    "00000000:3B:00.0" };
	static const char *const bad[] = { "",      "0",         "GPU-",   "066", "0669c", "0001:3b:00.0",
		                           "3b:00", "x:3b:00.0", "3b:00.1" };
	CLEANUP(json_decrefp)
	json_t *gpu = json_pack("{ss ss}", "id", "GPU-0669be6c-1941", "address", "0000:3b:00.0");

	FOR_EACH(word, good, ARRAY_SIZE(good))
		assert_true(selection_matches(*word, gpu));
	FOR_EACH(word, bad, ARRAY_SIZE(bad))
		assert_false(selection_matches(*word, gpu));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_gpu_is_named_as_any_tool_spells_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
