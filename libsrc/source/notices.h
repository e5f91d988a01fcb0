/* Notices: the lines for standard error, and the calls of -t, that wait for the user. */
#pragma once

#include "base/pool.h"
#include "source/traced_call.h"

struct notices {
    int fd; /* readable while any waits */
    VEC(char *) lines;
    struct pool said;
    VEC(struct traced_call) calls;
    size_t calls_taken;
};

void notices_init(struct notices *notices);
void notices_deinit(struct notices *notices);

void notices_say(struct notices *notices, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Unless it has said the same before. */
void notices_say_once(struct notices *notices, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The caller frees it. */
char *notices_next_line(struct notices *notices);

void notices_add_call(struct notices *notices, const struct traced_call *call);
bool notices_next_call(struct notices *notices, struct traced_call *call);

/* Whether the caller is so far behind that no more calls should be fetched. */
bool notices_are_flooded(const struct notices *notices);
