/* A temporary directory for each test, as its state. */
#pragma once

#include "unit.h"

#include <ftw.h>
#include <libgen.h>

#include "base/alloc.h"
#include "base/file.h"

static inline int scratch_setup(void **state)
{
	const char *parent = getenv("TMPDIR");

	*state = mkdtemp(xasprintf("%s/gpusteward-XXXXXX", parent ? parent : "/tmp"));
	return *state ? 0 : -1;
}

static inline int scratch_remove(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static inline int scratch_teardown(void **state)
{
	CLEANUP(freep) char *root = *state;

	return nftw(root, scratch_remove, 16, FTW_DEPTH | FTW_PHYS);
}

#define SCRATCH_TEST(function) cmocka_unit_test_setup_teardown(function, scratch_setup, scratch_teardown)

static inline struct path scratch_prepare(const char *root, const char *path)
{
	struct path full = path_under(root, path), parent = full;
	struct error err;

	assert_int_equal(directory_create(dirname(parent.text), 0755, &err), 0);
	return full;
}

static inline void scratch_write(const char *root, const char *path, const char *text)
{
	CLEANUP(fclosep) FILE *file = must(fopen(scratch_prepare(root, path).text, "we"));

	fputs(text, file);
}

static inline void scratch_link(const char *root, const char *path, const char *target)
{
	assert_int_equal(symlink(target, scratch_prepare(root, path).text), 0);
}
