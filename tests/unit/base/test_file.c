#include "scratch.h"

#include <errno.h>

static void test_links_are_followed_within_the_root(void **state)
{
	const char *root = *state;

	scratch_link(root, "/var/lib/kubelet", "/mnt/disk/../big/kubelet");
	scratch_link(root, "/mnt/big", "../../../../data");
	scratch_link(root, "/loop", "/loop");

	assert_string_equal(path_resolve(root, "/var/lib/kubelet//./pods").text, "/data/kubelet/pods");
	assert_string_equal(path_resolve(root, "/..").text, "/");
	assert_string_equal(path_reach(root, "/loop/file").text, "");
}

static void test_a_file_is_replaced_whole_and_read_within_a_limit(void **state)
{
	struct path path = path_under(*state, "/file");
	CLEANUP(freep) char *text = NULL;
	struct error err;

	assert_int_equal(file_replace(path.text, "the old text", 12, &err), 0);
	assert_int_equal(file_replace(path.text, "new", 3, &err), 0);
	assert_int_equal(file_read(path.text, 3, &text, NULL, &err), 0);
	assert_string_equal(text, "new");

	assert_int_equal(file_read("/dev/zero", 8192, &text, NULL, &err), -EFBIG);
	assert_contains(err.text, "limit of 8 KiB");
	assert_int_equal(file_replace(path_under(*state, "/no/file").text, "", 0, &err), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(test_links_are_followed_within_the_root),
		SCRATCH_TEST(test_a_file_is_replaced_whole_and_read_within_a_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
