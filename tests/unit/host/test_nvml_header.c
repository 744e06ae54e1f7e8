/* Holds our NVML declarations against NVIDIA's own header. A difference fails the build or the test. */
#include "unit.h"

#include <nvml.h>

/* With our types standing for NVIDIA's, every function's type must be the very same. */
#define nvml_code nvmlReturn_enum
#define nvml_switch nvmlEnableState_enum
#define nvml_device nvmlDevice_st
#define nvml_memory nvmlMemory_st
#define nvml_pci nvmlPciInfo_st
#define nvml_gpu_fate nvmlDetachGpuState_enum
#define nvml_link_fate nvmlPcieLinkState_enum
#include "host/nvidia/nvml_functions.h"
#define CHECK(required, member, symbol, result, parameters)                                                  \
	_Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), #symbol);
NVML_FUNCTIONS(CHECK)
#undef nvml_code
#undef nvml_switch
#undef nvml_device
#undef nvml_memory
#undef nvml_pci
#undef nvml_gpu_fate
#undef nvml_link_fate

#include "host/nvidia/nvml.h"

static void test_the_constants_are_nvidias(void **state)
{
	assert_int_equal(NVML_OK, NVML_SUCCESS);
	assert_int_equal(NVML_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED);
	assert_int_equal(NVML_LIBRARY_NOT_FOUND, NVML_ERROR_LIBRARY_NOT_FOUND);
	assert_int_equal(NVML_FUNCTION_NOT_FOUND, NVML_ERROR_FUNCTION_NOT_FOUND);
	assert_int_equal(NVML_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST);
	assert_int_equal(NVML_VERSION_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
	assert_int_equal(NVML_IN_USE, NVML_ERROR_IN_USE);
	assert_int_equal(NVML_KEEP_GPU, NVML_DETACH_GPU_KEEP);
	assert_int_equal(NVML_KEEP_LINK, NVML_PCIE_LINK_KEEP);
	assert_int_equal(NVML_NO_GPUS_IS_FINE, NVML_INIT_FLAG_NO_GPUS);
	assert_int_equal(NVML_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
	assert_int_equal(NVML_OFF, NVML_FEATURE_DISABLED);
	assert_int_equal(NVML_ON, NVML_FEATURE_ENABLED);
	assert_int_equal(NVML_TEXT_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
	assert_int_equal(NVML_TEXT_SIZE, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
}

static void test_the_layouts_are_nvidias(void **state)
{
	assert_int_equal(sizeof(enum nvml_code), sizeof(nvmlReturn_t));
	assert_int_equal(sizeof(enum nvml_switch), sizeof(nvmlEnableState_t));
	assert_int_equal(sizeof(struct nvml_pci), sizeof(nvmlPciInfo_t));
	assert_int_equal(offsetof(struct nvml_pci, domain), offsetof(nvmlPciInfo_t, domain));
	assert_int_equal(offsetof(struct nvml_pci, bus), offsetof(nvmlPciInfo_t, bus));
	assert_int_equal(offsetof(struct nvml_pci, device), offsetof(nvmlPciInfo_t, device));
	assert_int_equal(offsetof(struct nvml_pci, device_id), offsetof(nvmlPciInfo_t, pciDeviceId));
	assert_int_equal(offsetof(struct nvml_pci, bus_id), offsetof(nvmlPciInfo_t, busId));
	assert_int_equal(sizeof(struct nvml_memory), sizeof(nvmlMemory_t));
	assert_int_equal(offsetof(struct nvml_memory, total), offsetof(nvmlMemory_t, total));
	assert_int_equal(offsetof(struct nvml_memory, used), offsetof(nvmlMemory_t, used));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_constants_are_nvidias),
		cmocka_unit_test(test_the_layouts_are_nvidias),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
