/* A copy of a real process's memory, which a test may damage and then scan. */
#pragma once

#include "heap/scan.h"

struct heap_image;

/* Runs a shell command that ends in targets/owners.c, until that is done. NULL on failure. */
struct heap_image *heap_image_take(const char *command, struct error *err);
void heap_image_destroy(struct heap_image *image);

/* What to do to one word. Any values will do. */
struct damage {
    uint32_t place; /* among the words that are not 0 */
    uint32_t how;
    uint64_t value;
};

/* Scans it with the damage done, which is then undone. The caller owns the profile. */
struct profile *heap_image_scan(struct heap_image *image, const struct damage *damage, size_t count,
                                struct error *err);
