#include "host/processes.h"

#include "base/file.h"
#include "base/text.h"

#define SHORTEST_POD_UID 32 /* a static pod's, which is a hash without dashes */

pid_t process_next(DIR *directory)
{
	int64_t pid;

	for (const struct dirent *entry; (entry = readdir(directory));)
		if (text_to_int(entry->d_name, 10, &pid))
			return (pid_t)pid;
	return 0;
}

void process_command(pid_t pid, char command[COMMAND_SIZE])
{
	file_read_value(path_format("/proc/%d/comm", pid).text, command, COMMAND_SIZE);
}

bool process_is_zombie(pid_t pid)
{
	char status[256];

	file_read_value(path_format("/proc/%d/status", pid).text, status, sizeof(status));
	return strstr(status, "\nState:\tZ");
}

void process_pod_uid(pid_t pid, char *uid, size_t size)
{
	char cgroups[4096];

	file_read_value(path_format("/proc/%d/cgroup", pid).text, cgroups, sizeof(cgroups));
	process_parse_pod_uid(cgroups, uid, size);
	if (uid[0])
		return;

	/* A kubelet that makes no cgroups for pods still mounts a file of the pod's into each container. */
	CLEANUP(fclosep) FILE *mounts = fopen(path_format("/proc/%d/mountinfo", pid).text, "re");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;

	while (mounts && !uid[0] && getline(&line, &capacity, mounts) > 0) {
		const char *pod = strstr(line, "/pods/");

		if (pod && strstr(pod, "/etc-hosts /etc/hosts "))
			text_format(uid, size, "%.*s", (int)strcspn(pod + strlen("/pods/"), "/"),
			            pod + strlen("/pods/"));
	}
}

void process_parse_pod_uid(const char *cgroups, char *uid, size_t size)
{
	uid[0] = '\0';
	for (const char *at = cgroups; (at = strstr(at, "pod"));) {
		at += strlen("pod");
		size_t length = strspn(at, "0123456789abcdef-_");

		if (length < SHORTEST_POD_UID)
			continue;
		text_format(uid, size, "%.*s", (int)length, at);
		for (char *separator; (separator = strchr(uid, '_'));)
			*separator = '-';
		return;
	}
}
