#include "host/nvidia/nvrm.h"

#include "base/text.h"
#include "model/usage.h"
#include "model/xid.h"

static const char *skip(const char *text, const char *optional)
{
	const char *rest = text_after(text, optional);

	return rest ? rest : text;
}

/* "PCI:0000:3b:00" or "0000:3B:00.0". Returns what follows, or NULL. */
static const char *parse_address(const char *text, char address[ADDRESS_SIZE])
{
	unsigned long parts[4] = { 0 };
	char *end = NULL;

	text = skip(text, "PCI:");
	for (int i = 0; i < 3; i++, text = end + 1) {
		parts[i] = strtoul(text, &end, 16);
		if (end == text || (i < 2 && *end != ':'))
			return NULL;
	}
	if (*end == '.')
		parts[3] = strtoul(end + 1, &end, 10);
	text_format(address, ADDRESS_SIZE, "%04lx:%02lx:%02lx.%lu", parts[0], parts[1], parts[2], parts[3]);
	return is_pci_address(address) ? end : NULL;
}

/* "PCI:0000:01:00 GPU-I:05): 94, pid=1, ..." */
static void parse_xid(const char *text, struct nvrm_line *line)
{
	const char *rest = parse_address(text, line->address), *number = rest ? strstr(rest, "): ") : NULL;
	char *end;
	long xid = number ? strtol(number + strlen("): "), &end, 10) : 0;

	if (xid <= 0 || xid > INT16_MAX)
		return;
	line->kind = NVRM_XID;
	line->xid = (int)xid;
	line->rest = skip(skip(end, ","), " ");
}

static void parse_identity(const char *text, struct nvrm_line *line)
{
	const char *rest = parse_address(text, line->address), *uuid = rest ? text_after(rest, ": ") : NULL;

	if (uuid && text_format(line->uuid, sizeof(line->uuid), "%.*s", (int)strcspn(uuid, " \\"), uuid) &&
	    is_gpu_uuid(line->uuid))
		line->kind = NVRM_IDENTITY;
}

static void parse_trouble(const char *text, struct nvrm_line *line)
{
	const char *rest = parse_address(text, line->address);

	if (rest && strstr(rest, "fallen off the bus")) {
		line->kind = NVRM_XID;
		line->xid = XID_FELL_OFF_BUS;
	} else if (rest && (strstr(rest, "RmInitAdapter failed") || strstr(rest, "rm_init_adapter failed"))) {
		line->kind = NVRM_INIT_FAILED;
	}
}

struct nvrm_line nvrm_parse(const char *text)
{
	struct nvrm_line line = { .rest = "" };
	const char *rest;

	if ((rest = text_after(text, "NVRM: Xid (")))
		parse_xid(rest, &line);
	else if ((rest = text_after(text, "NVRM: GPU at ")))
		parse_identity(rest, &line);
	else if ((rest = text_after(text, "NVRM: GPU ")) ||
	         (rest = text_after(text, "NVRM: The NVIDIA GPU ")))
		parse_trouble(rest, &line);
	return line;
}
