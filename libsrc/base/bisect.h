/* Binary search in a sorted VEC. */
#pragma once

#include <stddef.h>

/* How many items have a `member` that is at most `key`. They must be in order of that member. */
#define count_up_to(vec, member, key)                                                              \
    ({                                                                                             \
        size_t low_ = 0, high_ = (vec)->count;                                                     \
        while (low_ < high_) {                                                                     \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            if ((vec)->items[middle_].member <= (key))                                             \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })
