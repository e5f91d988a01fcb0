#include "source/notices.h"

#include <stdarg.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/thread.h"

enum {
    MAX_NOTICES = 1000,
    MAX_CALLS = 1 << 20
};

void notices_init(struct notices *notices)
{
    *notices = (struct notices){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
}

void notices_deinit(struct notices *notices)
{
    vec_each (notice, &notices->lines)
        free(*notice);
    vec_deinit(&notices->lines);
    vec_deinit(&notices->calls);
    pool_deinit(&notices->said);
    close_pointer(&notices->fd);
}

static void say(struct notices *notices, bool once, const char *format, va_list arguments)
{
    struct error line;
    bool added = true;

    vsnprintf(line.message, sizeof(line.message), format, arguments);
    if (once)
        pool_add(&notices->said, line.message, strlen(line.message), &added);
    if (added && notices->lines.count < MAX_NOTICES)
        vec_push(&notices->lines, xstrdup(line.message));
    if (added)
        wake_up(notices->fd);
}

void notices_say(struct notices *notices, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(notices, false, format, arguments);
    va_end(arguments);
}

void notices_say_once(struct notices *notices, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(notices, true, format, arguments);
    va_end(arguments);
}

char *notices_next_line(struct notices *notices)
{
    if (!notices->lines.count) {
        if (!notices->calls.count)
            wake_clear(notices->fd);
        return NULL;
    }
    char *notice = notices->lines.items[0];

    memmove(notices->lines.items, notices->lines.items + 1,
            --notices->lines.count * sizeof(notice));
    return notice;
}

void notices_add_call(struct notices *notices, const struct traced_call *call)
{
    if (!notices->calls.count)
        wake_up(notices->fd);
    vec_push(&notices->calls, *call);
}

bool notices_next_call(struct notices *notices, struct traced_call *call)
{
    if (!notices->calls.count)
        return false;
    *call = notices->calls.items[notices->calls_taken++];
    if (notices->calls_taken == notices->calls.count)
        notices->calls_taken = notices->calls.count = 0;
    return true;
}

bool notices_are_flooded(const struct notices *notices)
{
    return notices->calls.count > MAX_CALLS;
}
