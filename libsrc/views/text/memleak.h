/* The periodic report, line for line in memleak's format. */
#pragma once

#include <stdio.h>
#include <time.h>

#include "profile/profile.h"

struct memleak_format {
    int64_t top;      /* as -T: 0 is all the stacks, and -N all but the N smallest */
    bool by_count;    /* order them by allocations instead of bytes */
    bool addresses;   /* of the frames */
    bool list_blocks; /* the profile must have them */
};

void memleak_print(FILE *out, const struct profile *profile, const struct memleak_format *format,
                   time_t now);
