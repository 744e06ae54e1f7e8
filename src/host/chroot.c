#include "host/chroot.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/child.h"
#include "base/text.h"

static _Noreturn void become(const char *root, const char *const *arguments, const char *variable, int output)
{
	const char *environment[] = { "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", variable, NULL };

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 && chroot(root) == 0 &&
	    chdir("/") == 0)
		execve(arguments[0], (char *const *)arguments, (char *const *)environment);
	dprintf(output, "cannot run %s in %s: %s", arguments[0], root, strerror(errno));
	_exit(EXIT_FAILURE);
}

int chroot_run(const char *root, const char *const *arguments, const char *variable, struct error *err)
{
	char line[sizeof(err->text)], last_line[sizeof(line)] = "";
	int ends[2], status;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot run %s", arguments[0]);
	pid_t pid = fork();
	if (pid == 0)
		become(root, arguments, variable, ends[1]);
	close(ends[1]);

	CLEANUP(fclosep) FILE *output = fdopen(ends[0], "r");
	while (output && fgets(line, sizeof(line), output))
		if (text_trim(line)[0])
			TEXT_COPY(last_line, line);
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		return error_errno(err, "cannot run %s", arguments[0]);
	if (status != 0 && last_line[0])
		return error_set(err, -EIO, "%s", last_line);
	if (status != 0)
		return error_set(err, -EIO, "%s %s", arguments[0], child_describe_exit(status).text);
	return 0;
}
