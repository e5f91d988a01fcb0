/* What lies where within a type. */
#pragma once

#include "types/type.h"

struct member {
    const char *name;
    struct type type;
    uint64_t bit_offset, bit_size;
    bool is_base;
};

/* False for a child of a class that takes no fixed place in it. */
bool member_read(struct annotated_code *code, Dwarf_Die *die, struct member *member);

/*
 * What the pointer at `offset` in an object points to. If `step` is not 0, an unknown multiple of
 * it is added, as an index would. Nothing within a union counts.
 */
struct type members_pointee_at(struct type type, uint64_t offset, uint64_t step);

/* Whether `inner` is `outer`, or its first element, base or member, at any depth. */
bool members_begin_with(struct type outer, struct type inner);

/* Whether some struct of `size` bytes in the module begins with this one, as a derived one does. */
bool members_extend_to(struct type type, uint64_t size);

/* Whether some class in the module derives from this one, and is no larger. */
bool members_have_lookalike(struct type type);

/* Whether the class has a vtable, so that a pointer to it may well lead to a derived one. */
bool members_have_vtable(struct type type);

/* Whether the struct ends in an array that is meant to run past it. */
bool members_end_open(struct type type);

/* Whether the struct points to its own kind, as a list's link does. */
bool members_link_to_self(struct type type);
