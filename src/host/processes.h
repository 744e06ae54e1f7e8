/* Walking /proc. That can block, so it is for children only. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#define COMMAND_SIZE 16 /* the kernel cuts names at 15 characters */

/* The next numeric entry of a directory such as /proc or /proc/PID/task; 0 at the end. */
pid_t process_next(DIR *directory);

void process_command(pid_t pid, char command[COMMAND_SIZE]);

/* Finds the pod's UID in the text of /proc/PID/cgroup, for either cgroup driver. "" if there is none. */
void process_parse_pod_uid(const char *cgroups, char *uid, size_t size);
