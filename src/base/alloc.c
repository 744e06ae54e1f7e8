#include "base/alloc.h"

#include <stdarg.h>
#include <string.h>

void *must(void *pointer)
{
	if (!pointer) {
		fputs("gpusteward: out of memory\n", stderr);
		abort();
	}
	return pointer;
}

void *xcalloc(size_t count, size_t size)
{
	return must(calloc(MAX(count, 1), size));
}

void *xreallocarray(void *pointer, size_t count, size_t size)
{
	return must(reallocarray(pointer, MAX(count, 1), size));
}

char *xstrdup(const char *text)
{
	return text ? must(strdup(text)) : NULL;
}

char *xasprintf(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return must(length < 0 ? NULL : text);
}
