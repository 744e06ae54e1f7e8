/* Commands and their flags, parsed as kubectl parses them. One table gives both parsing and --help. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "base/error.h"

enum exit_status {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2, /* or input that cannot be read */
};

/* Exactly one of the last five says where the value goes. What is there already is the default. */
struct flag {
	const char *name;
	char letter;
	const char *placeholder; /* for a choice, the choices: "auto|toolkit|mounts" */
	const char *help;

	const char **text;
	bool *toggle;
	usec_t *duration;
	int64_t *number;
	int *choice; /* the position among the choices */
};

struct invocation {
	const char *program; /* "gpusteward", or "kubectl gpu" */
	const struct command *command;
	char **arguments; /* those that are not flags, once they are parsed */
	size_t n_arguments;
};

struct command {
	const char *name;
	const char *synopsis; /* of the arguments */
	size_t most_arguments;
	const char *summary;
	const char *description;
	enum exit_status (*run)(struct invocation *invocation);
};

/* Returns 1 if --help was asked for. */
int flags_parse(const struct flag *flags, size_t count, struct invocation *invocation, struct error *err);

/* flags_parse, printing the help or the error. Returns whether the command should go on. */
bool command_parse(struct invocation *invocation, const struct flag *flags, size_t count,
                   enum exit_status *status);

/* Prints one line on standard error and returns `status`. */
enum exit_status command_fail(enum exit_status status, const char *format, ...) PRINTF(2);

/* A bad command line: adds where to find help. */
enum exit_status command_misused(const struct invocation *invocation, const char *format, ...) PRINTF(2);
