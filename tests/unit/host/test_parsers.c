#include "unit.h"

#include "host/nvidia/procfs.h"
#include "host/pci.h"
#include "host/processes.h"
#include "host/resources.h"
#include "host/uevent.h"

#define PARSE(literal) uevent_parse(literal, sizeof(literal) - 1)

static void test_only_gpus_and_nvidias_modules_are_hints(void **state)
{
	struct uevent gpu =
		PARSE("bind@/x\0ACTION=bind\0SUBSYSTEM=pci\0PCI_ID=10DE:1B30\0PCI_SLOT_NAME=0000:3b:00.0\0");
	struct uevent module = PARSE("DEVPATH=/module/nvidia_uvm\0SUBSYSTEM=module\0");
	struct uevent network = PARSE("SUBSYSTEM=pci\0PCI_ID=15B3:1017\0");
	struct uevent cut_short = PARSE("SUBSYSTEM=pci\0PCI_ID=10DE:1B");

	assert_true(uevent_concerns_gpus(&gpu));
	assert_string_equal(gpu.pci_address, "0000:3b:00.0");
	assert_true(uevent_concerns_gpus(&module));
	assert_false(uevent_concerns_gpus(&network));
	assert_false(uevent_concerns_gpus(&cut_short));
}

static void test_information_before_and_after_the_first_open(void **state)
{
	struct gpu_details details;

	assert_true(nvidia_parse_information(
		"Model: \t\t Quadro P6000\nGPU UUID: \t GPU-??\?-????\nDevice Minor: \t 12\n", &details));
	assert_string_equal(details.model, "Quadro P6000");
	assert_string_equal(details.uuid, "");
	assert_int_equal(details.minor, 12);

	assert_true(nvidia_parse_information("Device Minor: \t 0\nGPU UUID: \t GPU-12ab", &details));
	assert_string_equal(details.uuid, "GPU-12ab");
	assert_false(nvidia_parse_information("Device Minor: \t 255\n", &details));
	assert_false(nvidia_parse_information("", &details));
}

static void test_params_say_how_nodes_are_made(void **state)
{
	struct node_policy policy =
		nvidia_parse_params("ModifyDeviceFiles: 0\nDeviceFileGID: 44\nDeviceFileMode: 432\n");

	assert_true(!policy.create && policy.uid == 0 && policy.gid == 44 && policy.mode == 0660);
	assert_true(nvidia_parse_params("").create && nvidia_parse_params("").mode == 0666);
}

static void test_a_major_is_found_by_its_whole_name_among_character_devices(void **state)
{
	const char *devices =
		"Character devices:\n  1 mem\n234 nvidia-uvm-x\n511 nvidia-uvm\n\nBlock devices:\n  8 sd\n";

	assert_int_equal(parse_character_major(devices, "nvidia-uvm"), 511);
	assert_int_equal(parse_character_major(devices, "mem"), 1);
	assert_int_equal(parse_character_major(devices, "sd"), -1);
}

static void test_drm_vendors_are_mapped_but_no_management_vga(void **state)
{
	static const char *const bad[] = { "1002",     "amd=a/b",           "1002=gpu",  "10de=a/b",
		                           "1a03=a/b", "1002=a/b,8086=a/b", "1002=a/b/c" };
	struct resources resources;
	struct error err;

	assert_int_equal(resources_parse(NULL, &resources, &err), 0);
	assert_null(resources_match(&resources, 0x1002, 0x740f, 0x038000));
	assert_null(resources_match(&resources, 0x10de, 0x10ef, 0x040300));

	assert_int_equal(resources_parse("0x1002=amd.com/gpu, 19e5=huawei.com/gpu", &resources, &err), 0);
	assert_string_equal(resources_match(&resources, 0x1002, 0x740f, 0x038000)->name, "amd.com/gpu");
	assert_null(resources_match(&resources, 0x1002, 0x515e, 0x030000));
	assert_null(resources_match(&resources, 0x19e5, 0x1711, 0x030000));
	FOR_EACH(text, bad, ARRAY_SIZE(bad))
		assert_true(resources_parse(*text, &resources, &err) < 0);
}

static void test_bars(void **state)
{
	assert_true(pci_bars_assigned("0xf0000000 0x1 0x2\n0x38000000000 0x1 0x2\n0x0 0x0 0x0\n"));
	assert_true(pci_bars_assigned("0x40000000000 0x1 0x2\n0x0 0x0 0x0\n0x38000000000 0x1 0x2\n"));
	assert_false(pci_bars_assigned("0xf0000000 0x1 0x2\n0x0 0x0 0x0\n0x0 0x0 0x0\n"));
	assert_false(pci_bars_assigned(""));
}

static void test_a_pod_is_found_under_either_cgroup_driver(void **state)
{
	char uid[64];

	process_parse_pod_uid(
		"0::/kubepods.slice/kubepods-pod0a1b2c3d_0000_1111_2222_333344445555.slice/x.scope\n", uid,
		sizeof(uid));
	assert_string_equal(uid, "0a1b2c3d-0000-1111-2222-333344445555");
	process_parse_pod_uid("4:memory:/kubepods/burstable/pod0123456789abcdef0123456789abcdef/abc\n", uid,
	                      sizeof(uid));
	assert_string_equal(uid, "0123456789abcdef0123456789abcdef");
	process_parse_pod_uid("0::/system.slice/podman.service\n", uid, sizeof(uid));
	assert_string_equal(uid, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_gpus_and_nvidias_modules_are_hints),
		cmocka_unit_test(test_information_before_and_after_the_first_open),
		cmocka_unit_test(test_params_say_how_nodes_are_made),
		cmocka_unit_test(test_a_major_is_found_by_its_whole_name_among_character_devices),
		cmocka_unit_test(test_drm_vendors_are_mapped_but_no_management_vga),
		cmocka_unit_test(test_bars),
		cmocka_unit_test(test_a_pod_is_found_under_either_cgroup_driver),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
