/* What the engine has to tell its caller. */
#pragma once

#include "base/pool.h"
#include "capture/capture.h"

struct news {
    int bell;
    VEC(char *) notices;
    struct pool said;
    VEC(struct traced_call) calls;
    size_t calls_taken;
};

void news_init(struct news *news);
void news_deinit(struct news *news);

void news_say(struct news *news, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Unless it has said the same before. */
void news_say_once(struct news *news, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The caller frees it. */
char *news_next_notice(struct news *news);

void news_add_call(struct news *news, const struct traced_call *call);
bool news_next_call(struct news *news, struct traced_call *call);

/* Whether the caller is so far behind that no more calls should be fetched. */
bool news_is_flooded(const struct news *news);
