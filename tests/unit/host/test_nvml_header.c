/* Holds our NVML declarations against NVIDIA's own header. A difference fails the build or the test. */
#include "unit.h"

#include <nvml.h>

/* With our types standing for NVIDIA's, every function's type must be the very same. */
#define nvml_code nvmlReturn_enum
#define nvml_switch nvmlEnableState_enum
#define nvml_device nvmlDevice_st
#define nvml_memory nvmlMemory_st
#include "host/nvidia/nvml_functions.h"
#define CHECK(required, member, symbol, result, parameters)                                                  \
	_Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), #symbol);
NVML_FUNCTIONS(CHECK)
#undef nvml_code
#undef nvml_switch
#undef nvml_device
#undef nvml_memory

#include "host/nvidia/nvml.h"

static void test_the_constants_are_nvidias(void **state)
{
	assert_int_equal(NVML_OK, NVML_SUCCESS);
	assert_int_equal(NVML_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED);
	assert_int_equal(NVML_LIBRARY_NOT_FOUND, NVML_ERROR_LIBRARY_NOT_FOUND);
	assert_int_equal(NVML_FUNCTION_NOT_FOUND, NVML_ERROR_FUNCTION_NOT_FOUND);
	assert_int_equal(NVML_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST);
	assert_int_equal(NVML_VERSION_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
	assert_int_equal(NVML_OFF, NVML_FEATURE_DISABLED);
	assert_int_equal(NVML_ON, NVML_FEATURE_ENABLED);
	assert_int_equal(NVML_TEXT_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
	assert_int_equal(NVML_TEXT_SIZE, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
}

static void test_the_layouts_are_nvidias(void **state)
{
	assert_int_equal(sizeof(enum nvml_code), sizeof(nvmlReturn_t));
	assert_int_equal(sizeof(enum nvml_switch), sizeof(nvmlEnableState_t));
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
