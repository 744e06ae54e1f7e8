#include "agent/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define STATE_LIMIT ((size_t)1 << 20)
#define RETRY_DELAY (10 * SECOND)

struct store {
	char *path;
	int lock;
	char boot_id[64];
	json_t *saved;
	usec_t retry_at;
	struct error trouble;
};

static int load(struct store *store, struct agent_state *state, struct error *err)
{
	CLEANUP(freep) char *text = NULL;
	json_error_t problem;
	size_t size;
	int r = file_read(store->path, STATE_LIMIT, &text, &size, err);

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	CLEANUP(json_decrefp) json_t *json = json_loadb(text, size, 0, &problem);
	if (!json)
		return error_set(err, -EBADMSG, "line %d: %s", problem.line, problem.text);
	r = state_from_json(json, store->boot_id, clock_now(), state, err);
	if (r == 0)
		store->saved = MOVE(json);
	return r;
}

static void set_aside(const struct store *store, const char *why)
{
	struct path aside = path_format("%s.unusable-%lld", store->path, (long long)time(NULL));
	bool moved = rename(store->path, aside.text) == 0;

	log_warning("starting afresh, because the state file cannot be used: %s; %s %s", why,
	            moved ? "it is kept as" : "nor can it be moved to", aside.text);
}

/* The directory itself is locked, which works on a full or read-only disk too. */
static int lock_directory(const char *directory, struct error *err)
{
	if (directory_create(directory, 0700, err) < 0)
		return error_wrap(err, -EACCES, "run the agent as root, or choose another --state-dir");

	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_errno(err,
		                   "run the agent as root, or choose another --state-dir: cannot open %s",
		                   directory);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		close(fd);
		return error_set(
			err, -EBUSY,
			"another agent is running on this node (it has locked %s); stop that one first",
			directory);
	}
	return fd;
}

int store_open(const struct agent_settings *settings, struct agent_state *state, struct store **out,
               struct error *err)
{
	struct path directory = path_reach(settings->host.root, settings->state_dir);
	int lock = lock_directory(directory.text, err);
	struct error damage;

	if (lock < 0)
		return lock;

	struct store *store = NEW(struct store);
	*store = (struct store){ .path = xasprintf("%s/state.json", directory.text), .lock = lock };
	file_read_value(path_under(settings->host.root, "/proc/sys/kernel/random/boot_id").text,
	                store->boot_id, sizeof(store->boot_id));
	if (load(store, state, &damage) < 0)
		set_aside(store, damage.text);
	*out = store;
	return 0;
}

void store_close(struct store *store)
{
	close(store->lock);
	json_decref(store->saved);
	free(store->path);
	free(store);
}

usec_t store_step(struct store *store, const struct agent_state *state, usec_t now)
{
	CLEANUP(json_decrefp) json_t *json = state_to_json(state, store->boot_id);
	struct error err;

	if (json_equal(json, store->saved))
		return NEVER;
	if (now < store->retry_at)
		return store->retry_at;

	CLEANUP(freep) char *text = must(json_dumps(json, JSON_INDENT(2)));
	if (file_replace(store->path, text, strlen(text), &err) < 0) {
		log_trouble(&store->trouble, err.text);
		store->retry_at = now + RETRY_DELAY;
		return store->retry_at;
	}
	log_trouble_over(&store->trouble);
	json_decref(store->saved);
	store->saved = MOVE(json);
	return NEVER;
}
