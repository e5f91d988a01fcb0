/* Lets long work say how far it is, and be interrupted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct progress {
    /* `total` is 0 if unknown. Returns false to ask that the work be given up. */
    bool (*step)(struct progress *self, const char *what, size_t done, size_t total);
};

/* Cheap enough to call for every item. `progress` may be NULL. */
static inline bool progress_step(struct progress *progress, const char *what, size_t done,
                                 size_t total)
{
    return !progress || progress->step(progress, what, done, total);
}
