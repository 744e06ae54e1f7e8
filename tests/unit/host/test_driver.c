#include "scratch.h"

#include "base/text.h"
#include "host/links.h"
#include "host/nvidia/driver.h"

static struct driver driver;

static void find(const char *root)
{
	memset(&driver, 0, sizeof(driver));
	nvidia_driver_find(root, NULL, &driver);
}

static void install(const char *root, const char *directory, const char *version)
{
	struct path file = path_format("libnvidia-ml.so.%s", version);

	scratch_write(root, path_format("%s/%s", directory, file.text).text, "");
	scratch_link(root, path_format("%s/libnvidia-ml.so.1", directory).text, file.text);
}

static const char *source_of(const char *name)
{
	FOR_EACH(file, driver.files, driver.n_files)
		if (text_ends_with(file->inside, name))
			return file->source;
	return "";
}

static void test_only_this_versions_libraries_of_our_word_size_go_into_pods(void **state)
{
	const char *root = *state;

	install(root, "/usr/lib64", "580.65.06");
	install(root, "/usr/lib", "580.65.06");
	scratch_write(root, "/opt/libcuda.so.580.65.06", "");
	scratch_link(root, "/etc/alternatives/cuda", "/opt/libcuda.so.580.65.06");
	scratch_link(root, "/usr/lib64/libcuda.so.1", "/etc/alternatives/cuda");
	scratch_link(root, "/usr/lib64/libnvcuvid.so.1", "libnvcuvid.so.580.65.06");
	scratch_write(root, "/usr/lib64/libcudart.so.12.4.127", "");
	scratch_write(root, "/usr/lib64/libnvidia-cfg.so.535.1", "");

	find(root);

	assert_int_equal(driver.kind, DRIVER_HOST);
	assert_string_equal(driver.version, "580.65.06");
	assert_string_equal(source_of("/libcuda.so.1"), "/opt/libcuda.so.580.65.06");
	assert_string_equal(source_of("/libnvidia-ml.so.1"), "/usr/lib64/libnvidia-ml.so.580.65.06");
	assert_int_equal(driver.n_files, 3);
}

static void test_of_several_drivers_the_one_that_fits_the_module_wins(void **state)
{
	const char *root = *state;

	find(root);
	assert_int_equal(driver.kind, DRIVER_NONE);

	install(root, "/usr/lib64", "550.1");
	install(root, "/run/nvidia/driver/usr/lib64", "580.1");
	scratch_write(root, "/run/nvidia/driver/dev/null", "");
	find(root);
	assert_int_equal(driver.kind, DRIVER_CONTAINER);
	assert_string_equal(driver.dev, "/run/nvidia/driver/dev");

	scratch_write(root, "/sys/module/nvidia/version", "550.1\n");
	find(root);
	assert_string_equal(driver.root, "/");
	assert_string_equal(driver.dev, "/dev");

	scratch_write(root, "/sys/module/nvidia/version", "470.1\n");
	find(root);
	assert_string_equal(driver.version, "580.1");
}

static void test_links_are_added_changed_and_removed(void **state)
{
	const char *root = *state;
	struct path_pairs links = { (struct path_pair[]){ { "a", "/new" }, { "b", "/dev/b" } }, 2 };
	struct error err;

	scratch_link(root, "/links/a", "/old");
	scratch_link(root, "/links/gone", "/dev/gone");
	assert_int_equal(directory_create(path_under(root, "/links/b").text, 0755, &err), 0);

	assert_int_equal(links_sync(root, "/links", &links, &err), 0);

	assert_string_equal(path_resolve(root, "/links/a").text, "/new");
	assert_string_equal(path_resolve(root, "/links/b").text, "/dev/b");
	assert_string_equal(path_resolve(root, "/links/gone").text, "/links/gone");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(test_only_this_versions_libraries_of_our_word_size_go_into_pods),
		SCRATCH_TEST(test_of_several_drivers_the_one_that_fits_the_module_wins),
		SCRATCH_TEST(test_links_are_added_changed_and_removed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
