/* What a pointer within an object says about the block that it points to the start of. */
#pragma once

#include "types/type.h"

struct pointee {
    struct type type;    /* none if the pointer says nothing */
    bool is_array;       /* a container's elements. Otherwise it is not known how many there are */
    const char *wrapper; /* the container, if its name says more than the type's; or NULL */
};

/* It knows what libstdc++'s containers point to, where their members' types do not say. */
struct pointee pointee_at(struct type object, uint64_t offset);
