/* Suppression files, as LeakSanitizer and valgrind read them. One file may have both kinds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"

/* One line of the stack in a valgrind entry. */
struct frame_pattern {
    enum {
        PATTERN_FUNCTION,   /* fun: */
        PATTERN_OBJECT,     /* obj: */
        PATTERN_SOURCE,     /* src: */
        PATTERN_ANY_FRAMES, /* ... */
    } type;
    char *glob;      /* for fnmatch() */
    char *demangled; /* of a mangled name without wildcards; else NULL */
    uint32_t line;   /* of src:, or 0 for any */
    bool is_wrapper; /* valgrind's own setenv; libc's leaves no frame, since it ends in a jump */
};

/* A run of frame patterns, which must match the innermost frames of a stack. */
struct valgrind_entry {
    uint32_t first, count;
};

/* All zeros is an empty list. */
struct suppressions {
    VEC(char *) lsan_patterns; /* what follows `leak:` */
    VEC(struct frame_pattern) frame_patterns;
    VEC(struct valgrind_entry) entries; /* those of Memcheck:Leak */
};

/* Adds what the file has. */
int suppressions_read(struct suppressions *list, const char *path, struct error *err);
void suppressions_deinit(struct suppressions *list);
