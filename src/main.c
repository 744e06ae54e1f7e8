#include <errno.h>

#include "agent/command.h"
#include "base/text.h"
#include "cli/commands.h"
#include "controller/command.h"

static const struct command *const commands[] = {
	&status_command, &top_command,     &cordon_command,  &uncordon_command,   &detach_command,
	&attach_command, &recover_command, &upgrade_command, &restart_command,    &disable_command,
	&enable_command, &inspect_command, &agent_command,   &controller_command, &hook_command,
};

static void print_overview(FILE *stream, const char *program)
{
	fprintf(stream, "gpusteward looks after the GPUs of a Kubernetes cluster.\n\n");
	fprintf(stream, "Usage: %s COMMAND [flags]\n\nCommands:\n", program);
	FOR_EACH(command, commands, ARRAY_SIZE(commands))
		fprintf(stream, "  %-12s%s\n", (*command)->name, (*command)->summary);
	fprintf(stream, "\nRun '%s COMMAND --help' for a command's flags, '%s --version' for the version.\n",
	        program, program);
}

static const struct command *find_command(const char *name)
{
	FOR_EACH(command, commands, ARRAY_SIZE(commands))
		if (streq((*command)->name, name))
			return *command;
	return NULL;
}

static enum exit_status dispatch(const char *program, char **words, size_t count)
{
	if (count == 0) {
		print_overview(stderr, program);
		return EXIT_USAGE;
	}
	if ((streq(words[0], "--version") && count == 1) || streq(words[0], "version")) {
		puts("gpusteward " GPUSTEWARD_VERSION);
		return EXIT_OK;
	}
	if (streq(words[0], "help"))
		words[0] = "--help";

	/* As with kubectl, flags may come before the command. */
	size_t candidates = words[0][0] == '-' ? count : 1;
	for (size_t i = 0; i < candidates; i++) {
		struct invocation invocation = { program, find_command(words[i]), words + 1, count - 1 };

		if (!invocation.command)
			continue;
		memmove(words + 1, words, i * sizeof(*words));
		return invocation.command->run(&invocation);
	}
	if (streq(words[0], "--help") || streq(words[0], "-h")) {
		print_overview(stdout, program);
		return EXIT_OK;
	}
	return command_fail(EXIT_USAGE, "unknown command \"%s\"; see '%s --help'", words[0], program);
}

int main(int argc, char **argv)
{
	if (argc < 1)
		return EXIT_USAGE;

	const char *program = streq(basename(argv[0]), "kubectl-gpu") ? "kubectl gpu" : "gpusteward";
	enum exit_status status = dispatch(program, argv + 1, (size_t)argc - 1);

	if (fflush(stdout) != 0 || ferror(stdout))
		return command_fail(EXIT_FAILED, "cannot write the output: %s", strerror(errno));
	return status;
}
