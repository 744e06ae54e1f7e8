#include "unit.h"

#include "kube/chartspec.h"
#include "kube/parse.h"

static void assert_merge(const char *live, const char *before, const char *after, const char *expected)
{
	CLEANUP(json_decrefp)
	json_t *all = json_pack("[oooo]", parse(live), parse(before), parse(after), parse(expected));
	CLEANUP(json_decrefp)
	json_t *merged =
		chart_spec_merge(json_array_get(all, 0), json_array_get(all, 1), json_array_get(all, 2));
	CLEANUP(freep) char *got = json_canonical(merged);
	CLEANUP(freep) char *wanted = json_canonical(json_array_get(all, 3));

	assert_string_equal(got, wanted);
}

static void test_only_what_the_values_changed_is_changed(void **state)
{
	const char *live = "{'enabled': false, 'pools': [{'name': 'a', 'driver': {'version': '2'}}]}";
	const char *before = "{'pools': [{'name': 'a', 'driver': {'version': '1'}}]}";

	assert_merge(live, before, before, live);
	assert_merge(
		live, before, "{'pools': [{'name': 'a', 'driver': {'version': '1', 'registry': 'r'}}]}",
		"{'enabled': false, 'pools': [{'name': 'a', 'driver': {'version': '2', 'registry': 'r'}}]}");
	assert_merge(live, before, "{'pools': [{'name': 'a', 'driver': {'version': '3'}}]}",
	             "{'enabled': false, 'pools': [{'name': 'a', 'driver': {'version': '3'}}]}");
}

static void test_a_version_that_was_given_up_in_the_values_stays(void **state)
{
	const char *installed = "{'pools': [{'name': 'a', 'driver': {'version': '1'}}]}";

	assert_merge(installed, installed, "{'pools': [{'name': 'a', 'driver': {}}]}", installed);
	assert_merge(installed, installed, "{'pools': [{'name': 'a'}]}", installed);
	assert_merge("{'pools': [{'name': 'a', 'driver': {'version': '2'}}]}",
	             "{'pools': [{'name': 'a', 'driver': {'version': '1'}}]}", "{'pools': [{'name': 'a'}]}",
	             "{'pools': [{'name': 'a', 'driver': {'version': '2'}}]}");
}

static void test_pools_that_were_added_or_removed_by_hand_stay_so(void **state)
{
	assert_merge("{'pools': [{'name': 'own'}, {'name': 'all', 'x': 1}]}",
	             "{'pools': [{'name': 'gone'}, {'name': 'all'}]}",
	             "{'pools': [{'name': 'new'}, {'name': 'gone'}, {'name': 'all'}]}",
	             "{'pools': [{'name': 'own'}, {'name': 'new'}, {'name': 'all', 'x': 1}]}");
	assert_merge("{'pools': [{'name': 'a'}, {'name': 'b'}]}", "{'pools': [{'name': 'a'}, {'name': 'b'}]}",
	             "{'pools': [{'name': 'b'}]}", "{'pools': [{'name': 'b'}]}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_what_the_values_changed_is_changed),
		cmocka_unit_test(test_a_version_that_was_given_up_in_the_values_stays),
		cmocka_unit_test(test_pools_that_were_added_or_removed_by_hand_stay_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
