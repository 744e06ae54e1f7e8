#include "host/links.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"

static bool is_wanted(const struct path_pairs *links, const struct dirent *entry)
{
	FOR_EACH(link, links->items, links->count)
		if (streq(link->name, entry->d_name))
			return entry->d_type != DT_DIR;
	return false;
}

static int remove_others(const char *directory, const struct path_pairs *links, struct error *err)
{
	CLEANUP(closedirp) DIR *entries = opendir(directory);

	if (!entries)
		return errno == ENOENT ? 0 : error_errno(err, "cannot read %s", directory);
	for (const struct dirent *entry; (entry = readdir(entries));) {
		if (entry->d_name[0] == '.' || is_wanted(links, entry))
			continue;
		/* A runtime that is told to mount a missing path makes an empty directory there. */
		if (unlinkat(dirfd(entries), entry->d_name, entry->d_type == DT_DIR ? AT_REMOVEDIR : 0) < 0)
			return error_errno(err, "cannot remove %s/%s", directory, entry->d_name);
	}
	return 0;
}

int links_sync(const char *host_root, const char *directory, const struct path_pairs *links,
               struct error *err)
{
	struct path reached = path_reach(host_root, directory);
	int r = remove_others(reached.text, links, err);

	if (r == 0 && links->count)
		r = directory_create(reached.text, 0755, err);
	for (size_t i = 0; r == 0 && i < links->count; i++)
		r = link_replace(path_format("%s/%s", reached.text, links->items[i].name).text,
		                 links->items[i].target, err);
	return r;
}
