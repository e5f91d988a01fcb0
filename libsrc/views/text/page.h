/* Text for people: a width to stay within, and colour if it was asked for. */
#pragma once

#include <stdio.h>

#include "views/text/summary.h"

struct page {
    FILE *out;
    const struct selection *selection;
    size_t width;
};

enum ink {
    INK_PLAIN,
    INK_BOLD,
    INK_FAINT,
    INK_RED,
    INK_GREEN,
    INK_YELLOW,
};

struct page page_of(FILE *out, const struct selection *selection);

void page_print(const struct page *page, enum ink ink, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Breaks the text at spaces, and ends its last line. Later lines are indented by `column`. */
void page_wrap(const struct page *page, enum ink ink, size_t column, const char *text);

/* Makes the first letter a capital, and leaves a line after it. */
void page_heading(const struct page *page, char *text);

void page_warnings(const struct page *page, const struct summary *summary);

/* The name, shortened to `room` columns unless full names were asked for. The caller frees it. */
char *page_name(const struct page *page, const char *name, size_t room);
char *page_type(const struct page *page, const char *name, size_t room);

/* What to say in place of an empty view. */
void page_nothing(const struct page *page);
