#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *err, const char *format, ...)
{
    int saved = errno;
    va_list args;

    va_start(args, format);
    vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);
    errno = saved;
}

void error_prefix(struct error *err, const char *format, ...)
{
    struct error prefix, cause = *err;
    va_list args;

    va_start(args, format);
    vsnprintf(prefix.message, sizeof(prefix.message), format, args);
    va_end(args);
    error_format(err, "%s: %s", prefix.message, cause.message);
}
