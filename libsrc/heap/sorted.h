/* Searches in a VEC of items that have `start` and `end`, are in order, and do not overlap. */
#pragma once

#include <stdint.h>

#include "base/bisect.h"

/* The index of the first item that ends after the address; the count if there is none. */
#define first_ending_after(vec, address) count_up_to(vec, end, address)

/* The item that holds the address, or NULL. */
#define item_holding(vec, address)                                                                 \
    ({                                                                                             \
        uint64_t held_ = (address);                                                                \
        size_t at_ = first_ending_after(vec, held_);                                               \
        at_ < (vec)->count && (vec)->items[at_].start <= held_ ? &(vec)->items[at_] : NULL;        \
    })
