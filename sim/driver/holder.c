/*
 * A process that holds a device node: NAME fd|thread|mapping, where NAME, its argv[0], becomes its comm.
 *
 * Its standard input is a socket. Each packet is the path of a node to hold instead of the last one, or "-"
 * for none, and is answered once that is so.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Returns the descriptor. It is only a reference: a real driver may be behind the node. */
static int hold_by_descriptor(const char *path)
{
	int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0)
		err(1, "open %s", path);
	return fd;
}

/* Returns -1, as no descriptor is left. A shared mapping of /dev/zero would show as shared memory. */
static int hold_by_mapping(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		err(1, "map %s", path);
	close(fd);
	return -1;
}

static void serve(int (*hold)(const char *path))
{
	char path[PATH_MAX];
	ssize_t length;
	int held = -1;

	while ((length = read(STDIN_FILENO, path, sizeof(path) - 1)) > 0) {
		path[length] = '\0';
		if (held >= 0)
			close(held);
		held = strcmp(path, "-") == 0 ? -1 : hold(path);
		if (write(STDIN_FILENO, "", 1) < 0)
			err(1, "answer");
	}
}

static void *serve_with_own_descriptors(void *unused)
{
	if (unshare(CLONE_FILES) < 0)
		err(1, "unshare");
	serve(hold_by_descriptor);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2)
		errx(2, "usage: holder fd|thread|mapping");
	prctl(PR_SET_NAME, argv[0]);

	if (strcmp(argv[1], "thread") != 0)
		serve(strcmp(argv[1], "mapping") == 0 ? hold_by_mapping : hold_by_descriptor);
	else if (pthread_create(&thread, NULL, serve_with_own_descriptors, NULL) == 0)
		pthread_join(thread, NULL);
	else
		errx(1, "cannot start a thread");
	return 0;
}
