/* Where a scope's variables are, for those that can hold a pointer. */
#pragma once

#include "types/type.h"

enum holder_kind {
    HELD_AS_SUM,    /* the value is register `base` plus `offset` */
    HELD_IN_MEMORY, /* at register `base` plus `offset` */
    HELD_IN_FRAME,  /* at the frame's canonical address plus `offset` */
    HELD_FIXED,     /* at the address `offset` */
};

/* A holder is where a variable, or a DW_OP_piece of one, is kept over a range of addresses. */
struct holder {
    uint64_t start, end;
    bool throughout; /* it has this place in all its scope, even before it has a value */
    bool is_this;
    enum holder_kind kind;
    int base;
    int64_t offset;
    struct type type;
    uint64_t piece_offset, piece_size;
};

struct holders {
    size_t count;
    struct holder items[];
};

/* Of a scope within `function`, and not of the scopes within it. Lives as long as `code`. */
const struct holders *variables_of(struct annotated_code *code, Dwarf_Die *function,
                                   Dwarf_Die *scope);
