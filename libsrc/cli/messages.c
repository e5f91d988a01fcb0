#include "cli/messages.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio_ext.h>

#include "base/text.h"

void vprint_line(FILE *out, const char *format, va_list arguments)
{
    char line[2 * sizeof(struct error)];

    vsnprintf(line, sizeof(line), format, arguments);
    AUTO_FREE char *safe = text_safe(line);

    fprintf(out, "%s\n", safe);
}

void print_line(FILE *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vprint_line(out, format, arguments);
    va_end(arguments);
}

void print_losses(const struct profile *profile, FILE *out)
{
    vec_each (loss, &profile->losses) {
        AUTO_FREE char *count = xasprintf("%" PRId64, loss->count);
        AUTO_FREE char *line = loss_describe(count, profile_text(profile, loss->what),
                                             profile_text(profile, loss->remedy));

        say(out, "%s", line);
    }
}

int flush_output(FILE *out, struct error *err)
{
    struct pollfd reader = {.fd = fileno(out)};
    int cause = fflush(out) ? errno : EIO;

    if (!ferror(out))
        return 0;
    __fpurge(out);
    clearerr(out);
    /* Whoever closed the pipe has seen enough, and needs no message. */
    if (cause == EPIPE || (poll(&reader, 1, 0) == 1 && reader.revents & POLLERR))
        return fail(err, "%s", "");
    return fail(err, "cannot write the output: %s", strerror(cause));
}
