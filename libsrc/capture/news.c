#include "capture/news.h"

#include <stdarg.h>
#include <sys/eventfd.h>

#include "base/thread.h"

enum {
    MAX_NOTICES = 1000,
    MAX_CALLS = 1 << 20
};

void news_init(struct news *news)
{
    *news = (struct news){.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
}

void news_deinit(struct news *news)
{
    vec_each (notice, &news->notices)
        free(*notice);
    vec_deinit(&news->notices);
    vec_deinit(&news->calls);
    pool_deinit(&news->said);
    close_pointer(&news->bell);
}

static void say(struct news *news, bool once, const char *format, va_list arguments)
{
    struct error line;
    bool added = true;

    vsnprintf(line.message, sizeof(line.message), format, arguments);
    if (once)
        pool_add(&news->said, line.message, strlen(line.message), &added);
    if (added && news->notices.count < MAX_NOTICES)
        vec_push(&news->notices, xstrdup(line.message));
    if (added)
        bell_ring(news->bell);
}

void news_say(struct news *news, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(news, false, format, arguments);
    va_end(arguments);
}

void news_say_once(struct news *news, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(news, true, format, arguments);
    va_end(arguments);
}

char *news_next_notice(struct news *news)
{
    if (!news->notices.count) {
        if (!news->calls.count)
            bell_clear(news->bell);
        return NULL;
    }
    char *notice = news->notices.items[0];

    memmove(news->notices.items, news->notices.items + 1, --news->notices.count * sizeof(notice));
    return notice;
}

void news_add_call(struct news *news, const struct traced_call *call)
{
    if (!news->calls.count)
        bell_ring(news->bell);
    vec_push(&news->calls, *call);
}

bool news_next_call(struct news *news, struct traced_call *call)
{
    if (!news->calls.count)
        return false;
    *call = news->calls.items[news->calls_taken++];
    if (news->calls_taken == news->calls.count)
        news->calls_taken = news->calls.count = 0;
    return true;
}

bool news_is_flooded(const struct news *news)
{
    return news->calls.count > MAX_CALLS;
}
