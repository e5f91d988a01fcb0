/* A trail is the innermost frames of one stack, with their code. Each is read when asked for. */
#pragma once

#include "profile/profile.h"
#include "types/annotated_code.h"

enum {
    TRAIL_MAX_LEVELS = 16
};

struct trail {
    const struct profile *profile;
    const struct profile_stack *stack;
    struct image *const *images; /* for each of the profile's modules; NULL if it has no file */
    struct map *codes;           /* struct image * to struct annotated_code *, added to as needed */
    uint32_t levels_read;        /* a verdict holds for every stack that shares so many levels */
};

/* A level is a frame on the machine's stack. Inlined calls have none of their own. */
struct trail_level {
    struct annotated_code *code;
    uint64_t return_address;
    const struct profile_location *location;
};

/* False past the stack's end, and at a frame that is no call from a file's code. */
bool trail_read(struct trail *trail, uint32_t level, struct trail_level *found);

/* A function, inlined or not. Begin with all zeros. */
struct trail_function {
    uint32_t level;
    struct trail_level at;
    struct scopes scopes; /* those that are left at this level */
    uint32_t frame;       /* how many of the location's were passed */

    const char *name; /* "" if it has none */
    Dwarf_Die die;    /* all zeros without DWARF */
    bool inlined;
};

/* Goes one function outwards. */
bool trail_next(struct trail *trail, struct trail_function *function);
