/* The driver's lines in the kernel's log. */
#pragma once

#include "model/survey.h"

enum nvrm_kind {
	NVRM_OTHER,
	NVRM_XID,      /* a GPU that is lost without one counts as Xid 79 */
	NVRM_IDENTITY, /* which GPU is at this address, said before its first Xid */
	NVRM_INIT_FAILED,
};

struct nvrm_line {
	enum nvrm_kind kind;
	char address[ADDRESS_SIZE]; /* in the kernel's spelling; most lines name no function, and get 0 */
	int xid;
	char uuid[GPU_ID_SIZE];
	const char *rest; /* of an Xid's line */
};

struct nvrm_line nvrm_parse(const char *text);
