/*
 * kernel-call REQUEST: how a script in a pod reaches the simulated kernel's control socket. REQUEST is JSON,
 * as sim/fakegpu/client.py sends it. A refusal is printed, and makes the status 1.
 */
#include <err.h>
#include <string.h>
#include <sys/socket.h>

#include "link.h"

int main(int argc, char **argv)
{
	static const char refusal[] = "{\"error\": \"";
	struct reply reply = { "" };

	if (argc != 2)
		errx(2, "usage: kernel-call REQUEST");

	int link = link_open_anywhere("control");
	if (link < 0 || send(link, argv[1], strlen(argv[1]), MSG_NOSIGNAL) < 0 ||
	    recv(link, reply.text, sizeof(reply.text) - 1, 0) <= 0)
		errx(1, "no simulated kernel answers under /dev/.gpusim");
	if (strncmp(reply.text, refusal, strlen(refusal)) == 0) {
		const char *message = reply.text + strlen(refusal);

		errx(1, "%.*s", (int)strcspn(message, "\""), message);
	}
	return 0;
}
