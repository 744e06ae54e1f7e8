#include "host/nvidia/modprobe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "host/processes.h"

/* The script of a driver container, which keeps running once it has mounted its root. */
#define CONTAINER_SCRIPT "nvidia-driver"

/* As /proc shows them. An installer fails, or leaves a mismatch, if a module appears under its hands. */
static const char *const installers[] = {
	"nvidia-installe",
	"nvidia-uninstal",
	"cos-gpu-install",
	"driver-manager",
	"dkms",
	"akmods",
	"dpkg",
	"rpm",
	"dnf",
	"yum",
	"zypper",
	CONTAINER_SCRIPT,
};

static bool is_installer(const char *command, const struct driver *driver)
{
	if (streq(command, CONTAINER_SCRIPT) && driver->kind == DRIVER_CONTAINER)
		return false;
	FOR_EACH(name, installers, ARRAY_SIZE(installers))
		if (streq(command, *name))
			return true;
	return false;
}

static bool find_installer(const struct driver *driver, struct modprobe_report *report)
{
	CLEANUP(closedirp) DIR *proc = opendir("/proc");
	char command[COMMAND_SIZE];

	for (pid_t pid; proc && (pid = process_next(proc));) {
		process_command(pid, command);
		if (is_installer(command, driver)) {
			TEXT_COPY(report->failure, command);
			return true;
		}
	}
	return false;
}

static _Noreturn void become_modprobe(const struct modprobe_request *request, const char *module, int output)
{
	char *const arguments[] = { "modprobe", (char *)module, NULL };
	char *const environment[] = { "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", NULL };

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
	    chroot(path_under(request->host_root, request->driver->root).text) == 0 && chdir("/") == 0)
		execve(request->driver->modprobe, arguments, environment);
	dprintf(output, "cannot run %s in %s: %s", request->driver->modprobe, request->driver->root,
	        strerror(errno));
	_exit(EXIT_FAILURE);
}

static int load(const struct modprobe_request *request, const char *module, struct error *err)
{
	int ends[2], status;
	char line[sizeof(err->text)], last_line[sizeof(line)] = "";

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot run modprobe");
	pid_t pid = fork();
	if (pid == 0)
		become_modprobe(request, module, ends[1]);
	close(ends[1]);

	CLEANUP(fclosep) FILE *output = fdopen(ends[0], "r");
	while (output && fgets(line, sizeof(line), output))
		if (text_trim(line)[0])
			TEXT_COPY(last_line, line);
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		return error_errno(err, "cannot run modprobe");
	if (status != 0 && last_line[0])
		return error_set(err, -EIO, "%s", last_line);
	if (status != 0)
		return error_set(err, -EIO, "modprobe %s", child_describe_exit(status).text);
	return 0;
}

static void load_modules(const void *input, void *result)
{
	const struct modprobe_request *request = input;
	struct modprobe_report *report = result;
	struct error err;

	report->installer_at_work = find_installer(request->driver, report);
	if (!report->installer_at_work &&
	    (load(request, "nvidia", &err) < 0 || load(request, "nvidia-uvm", &err) < 0))
		TEXT_COPY(report->failure, err.text);
}

struct job_spec modprobe_job(const struct modprobe_request *request)
{
	return (struct job_spec){
		.name = "gpu-modprobe",
		.work = load_modules,
		.input = request,
		.result_size = sizeof(struct modprobe_report),
		.timeout = 2 * MINUTE,
	};
}
