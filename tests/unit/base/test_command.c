#include "unit.h"

#include "base/command.h"

static void test_flags_come_in_all_of_kubectls_forms(void **state)
{
	char *words[] = {
		"first", "--name", "-x", "-ojson", "--wait=1m", "--on=false", "-v", "--", "--second"
	};
	struct invocation invocation = { "test", &(struct command){ .most_arguments = 2 }, words,
		                         ARRAY_SIZE(words) };
	const char *name = NULL;
	bool on = true, verbose = false;
	usec_t wait = 0;
	int format = 0;
	const struct flag flags[] = {
		{ "name", .text = &name },
		{ "output", 'o', "js|json", .choice = &format },
		{ "wait", .duration = &wait },
		{ "on", .toggle = &on },
		{ "verbose", 'v', .toggle = &verbose },
	};
	struct error err;

	assert_int_equal(flags_parse(flags, ARRAY_SIZE(flags), &invocation, &err), 0);
	assert_string_equal(name, "-x");
	assert_true(format == 1 && wait == MINUTE && !on && verbose);
	assert_int_equal(invocation.n_arguments, 2);
	assert_string_equal(words[1], "--second");
}

static void test_a_flag_is_never_abbreviated_and_its_value_never_echoed(void **state)
{
	struct invocation invocation = { "test", &(struct command){ 0 }, (char *[]){ "--tok=secret" }, 1 };
	const char *token = NULL;
	struct error err;

	assert_true(flags_parse(&(struct flag){ "token", .text = &token }, 1, &invocation, &err) < 0);
	assert_string_equal(err.text, "unknown flag --tok");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_flags_come_in_all_of_kubectls_forms),
		cmocka_unit_test(test_a_flag_is_never_abbreviated_and_its_value_never_echoed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
