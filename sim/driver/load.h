/* Loading a driver library by name, as programs that use a GPU do. Failure ends the program. */
#pragma once

#include <dlfcn.h>
#include <err.h>

#define LOAD_FUNCTION(library, name) ((__typeof__(&(name)))load_symbol(library, #name))

static inline void *load_library(const char *name)
{
	void *library = dlopen(name, RTLD_NOW);

	if (!library)
		errx(1, "%s", dlerror());
	return library;
}

static inline void *load_symbol(void *library, const char *name)
{
	void *symbol = dlsym(library, name);

	if (!symbol)
		errx(1, "%s", dlerror());
	return symbol;
}
