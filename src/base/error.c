#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

static void compose(struct error *err, const char *cause, const char *format, va_list args)
{
	char context[sizeof(err->text)];

	text_vformat(context, sizeof(context), format, args);
	TEXT_FORMAT(err->text, "%s%s%s", context, cause ? ": " : "", cause ? cause : "");
}

int error_set(struct error *err, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	compose(err, NULL, format, args);
	va_end(args);
	return code;
}

int error_errno(struct error *err, const char *format, ...)
{
	int code = errno > 0 ? errno : EIO;
	va_list args;

	va_start(args, format);
	compose(err, strerror(code), format, args);
	va_end(args);
	return -code;
}

int error_wrap(struct error *err, int code, const char *format, ...)
{
	struct error cause = *err;
	va_list args;

	va_start(args, format);
	compose(err, cause.text, format, args);
	va_end(args);
	return code;
}
