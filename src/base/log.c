#include "base/log.h"

#include "base/text.h"

#include <time.h>

static enum log_level least_level = LOG_LEVEL_INFO;

void log_set_level(enum log_level least)
{
	least_level = least;
}

void log_write(enum log_level level, const char *format, ...)
{
	static const char *const names[] = { "debug", "info", "warning" };
	char text[1024], stamp[32];
	struct timespec now;
	struct tm parts;
	va_list args;

	if (level < least_level)
		return;
	va_start(args, format);
	text_vformat(text, sizeof(text), format, args);
	va_end(args);

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
	fprintf(stderr, "%s.%03ldZ %s: %s\n", stamp, now.tv_nsec / 1000000, names[level],
	        text_sanitize(text));
}

void log_trouble(struct error *last, const char *text)
{
	if (streq(last->text, text))
		return;
	TEXT_COPY(last->text, text);
	log_warning("%s", text);
}

bool log_trouble_over(struct error *last)
{
	bool had_trouble = last->text[0] != '\0';

	last->text[0] = '\0';
	return had_trouble;
}
