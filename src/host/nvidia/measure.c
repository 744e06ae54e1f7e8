#include "host/nvidia/measure.h"

#include <limits.h>

#define FIELD_NVLINK_SENT 138
#define FIELD_NVLINK_RECEIVED 139
#define ALL_LINKS UINT_MAX

static void measure_numbers(const struct nvml *nvml, struct nvml_device *device, struct readings *readings)
{
	const struct {
		enum reading reading;
		enum nvml_code (*get)(struct nvml_device *, unsigned *);
	} simple[] = {
		{ READING_DEV_POWER_USAGE, nvml->get_power },
		{ READING_DEV_ENFORCED_POWER_LIMIT, nvml->get_enforced_power_limit },
		{ READING_DEV_POWER_MGMT_LIMIT, nvml->get_power_limit },
		{ READING_DEV_PCIE_REPLAY_COUNTER, nvml->get_replays },
		{ READING_DEV_FAN_SPEED, nvml->get_fan },
	};
	unsigned value, period;
	unsigned long long bits;
	enum nvml_pstate state;

	FOR_EACH(each, simple, ARRAY_SIZE(simple))
		if (each->get && each->get(device, &value) == NVML_OK)
			readings_set(readings, each->reading, value);
	if (nvml->get_clock && nvml->get_clock(device, NVML_SM_CLOCK, &value) == NVML_OK)
		readings_set(readings, READING_DEV_SM_CLOCK, value);
	if (nvml->get_clock && nvml->get_clock(device, NVML_MEMORY_CLOCK, &value) == NVML_OK)
		readings_set(readings, READING_DEV_MEM_CLOCK, value);
	if (nvml->get_temperature && nvml->get_temperature(device, NVML_DIE_SENSOR, &value) == NVML_OK)
		readings_set(readings, READING_DEV_GPU_TEMP, value);
	if (nvml->get_encoder_use && nvml->get_encoder_use(device, &value, &period) == NVML_OK)
		readings_set(readings, READING_DEV_ENC_UTIL, value);
	if (nvml->get_decoder_use && nvml->get_decoder_use(device, &value, &period) == NVML_OK)
		readings_set(readings, READING_DEV_DEC_UTIL, value);
	if (nvml->get_pstate && nvml->get_pstate(device, &state) == NVML_OK && state != NVML_UNKNOWN_PSTATE)
		readings_set(readings, READING_DEV_PSTATE, state);
	if (nvml->get_slowdowns && nvml->get_slowdowns(device, &bits) == NVML_OK)
		readings_set(readings, READING_DEV_CLOCKS_EVENT_REASONS, (double)bits);
}

static void set_mib(struct readings *readings, enum reading reading, unsigned long long bytes)
{
	readings_set(readings, reading, (double)(bytes >> 20));
}

static void measure_memory(const struct nvml *nvml, struct nvml_device *device, struct readings *readings)
{
	struct nvml_memory_v2 memory = { NVML_MEMORY_VERSION };
	struct nvml_memory old;

	if (nvml->get_memory_v2 && nvml->get_memory_v2(device, &memory) == NVML_OK)
		set_mib(readings, READING_DEV_FB_RESERVED, memory.reserved);
	else if (nvml->get_memory && nvml->get_memory(device, &old) == NVML_OK)
		memory = (struct nvml_memory_v2){ .total = old.total, .free = old.free, .used = old.used };
	else
		return;
	set_mib(readings, READING_DEV_FB_TOTAL, memory.total);
	set_mib(readings, READING_DEV_FB_FREE, memory.free);
	set_mib(readings, READING_DEV_FB_USED, memory.used);
}

static void measure_use(const struct nvml *nvml, struct nvml_device *device, struct readings *readings)
{
	struct nvml_licences licences = { 0 };
	struct nvml_use use;
	bool is_licensed = false;

	if (nvml->get_use && nvml->get_use(device, &use) == NVML_OK) {
		readings_set(readings, READING_DEV_GPU_UTIL, use.gpu);
		readings_set(readings, READING_DEV_MEM_COPY_UTIL, use.memory);
	}

	enum nvml_code code =
		nvml->get_licences ? nvml->get_licences(device, &licences) : NVML_FUNCTION_NOT_FOUND;
	FOR_EACH(licence, licences.items,
	         licences.supported ? MIN(licences.count, ARRAY_SIZE(licences.items)) : 0)
		is_licensed |= licence->state != 0;
	if (code == NVML_OK || code == NVML_NOT_SUPPORTED)
		readings_set(readings, READING_DEV_VGPU_LICENSE_STATUS, is_licensed);
}

static double field_value(const struct nvml_field *field)
{
	switch (field->type) {
	case NVML_DOUBLE:
		return field->value.real;
	case NVML_UINT:
		return field->value.small;
	case NVML_INT:
		return (int)field->value.small;
	case NVML_USHORT:
		return field->value.tiny;
	case NVML_LONG_LONG:
		return (double)(long long)field->value.large;
	default:
		return (double)field->value.large;
	}
}

static void measure_fields(const struct nvml *nvml, struct nvml_device *device, struct readings *readings)
{
	struct nvml_field fields[N_READINGS + 2] = { { FIELD_NVLINK_SENT, ALL_LINKS },
		                                     { FIELD_NVLINK_RECEIVED, ALL_LINKS } };
	enum reading meanings[ARRAY_SIZE(fields)];
	int count = 2;

	FOR_EACH(kind, reading_kinds, N_NAMED_READINGS) {
		if (kind->source != SOURCE_FIELD)
			continue;
		meanings[count] = kind - reading_kinds;
		fields[count++].id = kind->number;
	}
	if (!nvml->get_fields || nvml->get_fields(device, count, fields) != NVML_OK)
		return;
	for (int i = 2; i < count; i++)
		if (fields[i].code == NVML_OK)
			readings_set(readings, meanings[i], field_value(&fields[i]));
	if (fields[0].code == NVML_OK && fields[1].code == NVML_OK)
		readings_set(readings, READING_NVLINK_KIB, field_value(&fields[0]) + field_value(&fields[1]));
}

void measure_device(const struct nvml *nvml, struct nvml_device *device, struct readings *readings)
{
	measure_numbers(nvml, device, readings);
	measure_memory(nvml, device, readings);
	measure_use(nvml, device, readings);
	measure_fields(nvml, device, readings);
}

static struct nvml_sample *take_sample(const struct nvml *nvml, struct nvml_device *device)
{
	struct nvml_sample *sample;

	if (nvml->new_sample(&sample) != NVML_OK)
		return NULL;
	if (nvml->take_sample(device, sample) == NVML_OK)
		return sample;
	nvml->free_sample(sample);
	return NULL;
}

struct nvml_sample *profile_begin(const struct nvml *nvml, struct nvml_device *device)
{
	struct nvml_profiling profiling = { NVML_PROFILING_VERSION };

	if (!nvml->get_profiling || !nvml->new_sample || !nvml->take_sample || !nvml->free_sample ||
	    !nvml->compare_samples || nvml->get_profiling(device, &profiling) != NVML_OK ||
	    !profiling.supported)
		return NULL;
	return take_sample(nvml, device);
}

void profile_end(const struct nvml *nvml, struct nvml_device *device, struct nvml_sample *first,
                 struct readings *readings)
{
	struct nvml_comparison comparison = { NVML_PROFILING_VERSION, .first = first,
		                              .second = take_sample(nvml, device) };
	enum reading meanings[N_READINGS];

	FOR_EACH(kind, reading_kinds, N_NAMED_READINGS) {
		if (kind->source != SOURCE_GPM)
			continue;
		meanings[comparison.count] = kind - reading_kinds;
		comparison.metrics[comparison.count++].id = kind->number;
	}
	unsigned count = comparison.count;
	if (comparison.second && nvml->compare_samples(&comparison) == NVML_OK)
		for (unsigned i = 0; i < count; i++)
			if (comparison.metrics[i].code == NVML_OK)
				readings_set(readings, meanings[i], comparison.metrics[i].value);
	if (comparison.second)
		nvml->free_sample(comparison.second);
	nvml->free_sample(first);
}
