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

int fail_in_kernel(struct error *err, const char *what)
{
    if (errno == EPERM || errno == EACCES)
        return fail(err, "cannot %s: %m; run with sudo, or with the capabilities in memscope(8)",
                    what);
    if (errno == EMFILE || errno == ENFILE)
        return fail(err, "cannot %s: %m; raise the limit with ulimit -n", what);
    if (errno == ENOMEM || errno == E2BIG)
        return fail(err, "cannot %s: %m; lower --max-allocations or --max-stacks", what);
    return fail(err, "cannot %s: %m", what);
}
