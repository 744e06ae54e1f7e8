#include "host/holders.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

struct process_scan {
	const struct holder_query *query;
	bool holds[MAX_GPUS];
	bool incomplete;
};

/* A process or descriptor that goes away while we look holds nothing. */
static void note_failure(struct process_scan *scan)
{
	if (errno != ENOENT && errno != ESRCH)
		scan->incomplete = true;
}

static void scan_links(struct process_scan *scan, const char *path)
{
	CLEANUP(closedirp) DIR *links = opendir(path);
	struct stat status;

	if (!links) {
		note_failure(scan);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(links));) {
		if (entry->d_name[0] == '.')
			continue;
		if (fstatat(dirfd(links), entry->d_name, &status, 0) < 0) {
			note_failure(scan);
			continue;
		}
		for (size_t i = 0; S_ISCHR(status.st_mode) && i < scan->query->count; i++)
			scan->holds[i] |= status.st_rdev == scan->query->devices[i];
	}
}

static struct holder describe(pid_t pid, dev_t device)
{
	struct holder holder = { .device = device, .pid = pid };
	char cgroups[4096];

	process_command(pid, holder.command);
	file_read_value(path_format("/proc/%d/cgroup", pid).text, cgroups, sizeof(cgroups));
	process_parse_pod_uid(cgroups, holder.pod_uid, sizeof(holder.pod_uid));
	return holder;
}

static void scan_process(const struct holder_query *query, pid_t pid, struct holder_report *report)
{
	struct process_scan scan = { .query = query };

	scan_links(&scan, path_format("/proc/%d/fd", pid).text);
	/* A mapping keeps the device open after its descriptor is closed. */
	scan_links(&scan, path_format("/proc/%d/map_files", pid).text);

	for (size_t i = 0; i < query->count; i++) {
		if (scan.holds[i] && report->count < MAX_HOLDERS)
			report->holders[report->count++] = describe(pid, query->devices[i]);
		else if (scan.holds[i])
			scan.incomplete = true;
	}
	report->n_unknown += scan.incomplete;
}

static void scan_processes(const void *query, void *result)
{
	struct holder_report *report = result;
	CLEANUP(closedirp) DIR *proc = opendir("/proc");

	if (!proc) {
		report->n_unknown++;
		return;
	}
	for (pid_t pid; (pid = process_next(proc));)
		scan_process(query, pid, report);
}

struct job_spec holders_job(const struct holder_query *query)
{
	return (struct job_spec){
		.name = "gpu-holders",
		.work = scan_processes,
		.input = query,
		.result_size = sizeof(struct holder_report),
		.timeout = 30 * SECOND,
	};
}
