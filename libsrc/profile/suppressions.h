/* Suppression files, as LeakSanitizer reads them: a `leak:PATTERN` on each line. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/vec.h"

/* All zeros is an empty list. */
struct suppressions {
    VEC(char *) patterns; /* for fnmatch() */
};

/* Adds the file's patterns. */
int suppressions_read(struct suppressions *list, const char *path, struct error *err);
void suppressions_deinit(struct suppressions *list);

/* A pattern matches anywhere in a name, unless ^ or $ ties it to an end; * is any text. */
bool suppressions_match(const struct suppressions *list, const char *name);
