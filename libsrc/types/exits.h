/* The jumps by which a function can leave without returning: its tail calls. */
#pragma once

#include "types/annotated_code.h"

/* Where a call or a jump goes. With neither member, that is not known. */
struct transfer {
    const struct symbol *function; /* of this module, entered at its start */
    const char *import;            /* a name that the loader binds */
};

struct transfer transfer_of(struct annotated_code *code, const struct instruction *instruction);

struct function_exit {
    uint64_t address, destination; /* of the jump; the second is 0 if it is indirect */
    struct transfer to;
    bool may_keep_frame; /* as a jump into a .cold piece does, which may have lost its name */
};

struct function_exits {
    VEC(struct function_exit) all;
    bool is_whole; /* false if some of the code could not be read, or it has too many exits */
};

/* Those of the function's .cold and .part pieces too. */
struct function_exits exits_find(struct annotated_code *code, const struct symbol *function);

/* Whether the symbols are one function, or pieces or clones of one. */
bool is_same_function(const struct symbol *a, const struct symbol *b);
