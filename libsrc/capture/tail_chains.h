/* A chain is the functions that a call went through by tail calls, before the next frame began. */
#pragma once

#include "account/raw_profile.h"
#include "types/exits.h"
#include "types/typer.h"

enum {
    LONGEST_CHAIN = 4
};

/* Set the first three members, and leave the rest zero. */
struct chain_finder {
    struct symbolizer *namer;
    struct typer *typer;
    const struct raw_profile *raw;

    struct map exits; /* struct symbol * to struct function_exits * */
    VEC(struct placed_function) exported;
    struct map by_name; /* the hash of a name to an index into `exported` */
};

struct placed_function {
    const struct mapped_file *file;
    const struct symbol *symbol; /* NULL if it is not known */
};

struct chain_link {
    struct placed_function function;
    uint64_t jump;    /* the address at which it left; 0 if several would do */
    const char *next; /* the symbol that it jumped to; NULL if that is not known */
};

/* The outermost first. It ends early where the code allows more than one way. */
struct chain {
    struct chain_link links[LONGEST_CHAIN];
    size_t count;
};

/* A frame of the machine's stack. */
struct placed_frame {
    const struct mapped_file *file;
    uint64_t return_address, function_start; /* as the file numbers them; the second may be 0 */
};

/* `inner` has no file if `outer` is the innermost frame, whose call ended in the allocator. */
struct chain chain_find(struct chain_finder *finder, struct placed_frame outer,
                        struct placed_frame inner);

void chain_finder_deinit(struct chain_finder *finder);
