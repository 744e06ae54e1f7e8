#include "host/nvidia/nvml.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>

int nvml_load(const char *path, struct nvml *nvml, struct error *err)
{
	const struct {
		bool required;
		const char *symbol;
		void **slot;
	} functions[] = {
#define LOCATE(required, member, symbol, result, parameters) { required, #symbol, (void **)&nvml->member },
		NVML_FUNCTIONS(LOCATE)
#undef LOCATE
	};
	void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);

	if (!library)
		return error_set(err, -ELIBACC, "%s", dlerror());
	FOR_EACH(function, functions, ARRAY_SIZE(functions)) {
		*function->slot = dlsym(library, function->symbol);
		if (!*function->slot && function->required)
			return error_set(err, -ENOSYS, "%s lacks %s", path, function->symbol);
	}
	return 0;
}

struct error nvml_describe(const struct nvml *nvml, const char *call, enum nvml_code code)
{
	struct error description;

	if (nvml->explain)
		error_set(&description, 0, "%s failed with error %d (%s)", call, code, nvml->explain(code));
	else
		error_set(&description, 0, "%s failed with error %d", call, code);
	return description;
}
