/* A fake rmmod, which speaks to the simulated kernel only. Like the real one, it needs no module files. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "link.h"

static int delete_module(int link, char *module)
{
	struct reply reply;

	link_call(link, &reply, "modprobe rmmod %s", module);
	for (char *dash; (dash = strchr(module, '-'));)
		*dash = '_';

	int error = link_call(link, &reply, "rmmod %s", module);
	if (error < 0)
		fputs("rmmod: ERROR: no simulated kernel answers under /dev/.gpusim\n", stderr);
	else if (error > 0)
		fprintf(stderr, "rmmod: ERROR: Module %s is %s\n", module,
		        error == ENOENT ? "not currently loaded" : "in use");
	return error != 0;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fputs("rmmod: ERROR: missing module name.\n", stderr);
		return 1;
	}

	int link = link_open_anywhere("driver"), status = 0;
	for (int i = 1; i < argc; i++)
		status |= delete_module(link, argv[i]);
	return status;
}
