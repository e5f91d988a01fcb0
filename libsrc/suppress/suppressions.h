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

/* What a suppression takes of the blocks that a scan has told apart. */
enum leak_kind {
    LEAK_DIRECT = 1,
    LEAK_INDIRECT = 2,
    LEAK_HELD = 4, /* a block that is held: reachable, or to valgrind possibly lost */
    LEAK_ANY_KIND = 7,
    LEAK_FOLLOWERS = 8, /* the indirect leaks that these blocks lead to, as LeakSanitizer has it */
};

/* A run of frame patterns, which must match the innermost frames of a stack. */
struct valgrind_entry {
    uint32_t first, count;
    unsigned kinds; /* enum leak_kind, from match-leak-kinds */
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
