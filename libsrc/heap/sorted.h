/* Searches in a VEC of items that have `start` and `end`, are in order, and do not overlap. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The index of the first item that ends after the address; the count if there is none. */
#define first_ending_after(vec, address)                                                           \
    ({                                                                                             \
        uint64_t sought_ = (address);                                                              \
        size_t low_ = 0, high_ = (vec)->count;                                                     \
        while (low_ < high_) {                                                                     \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            if ((vec)->items[middle_].end <= sought_)                                              \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

/* The item that holds the address, or NULL. */
#define item_holding(vec, address)                                                                 \
    ({                                                                                             \
        uint64_t held_ = (address);                                                                \
        size_t at_ = first_ending_after(vec, held_);                                               \
        at_ < (vec)->count && (vec)->items[at_].start <= held_ ? &(vec)->items[at_] : NULL;        \
    })
