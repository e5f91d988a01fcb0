/* What a call of jemalloc's xallocx has done. Also compiled as BPF. */
#pragma once

#include <stdint.h>

/* jemalloc's size classes are 16 bytes apart, or four to each doubling, if that is wider. */
static inline int same_size_class(uint64_t smaller, uint64_t larger)
{
    uint64_t last = smaller - 1, differing = last ^ (larger - 1), shifted = differing << 2;

    /* Whether the top three bits of `last` are above all that differ. */
    return differing < 16 || (shifted < last && shifted < (shifted ^ last));
}

/*
 * The call asks for `least` bytes and up to `extra` more, and returns the block's real size,
 * changed or not. Gives the bytes that the program has asked for and got, or 0 if the block is as
 * it was.
 */
static inline uint64_t size_after_xallocx(uint64_t real, uint64_t least, uint64_t extra)
{
    if (real < least)
        return 0;
    if (real - least <= extra)
        return real;
    return same_size_class(least + extra, real) ? least + extra : 0;
}
