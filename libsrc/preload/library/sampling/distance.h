/* The bytes from one sample to the next. In integers: the program may trap on floating point. */
#pragma once

#include <stdint.h>

/* The whole part of an exponential variable with mean `period`, from 64 random bits. */
static inline uint64_t sample_distance(uint64_t random, uint64_t period)
{
    enum {
        FRACTION_BITS = 32
    };
    const uint64_t ln2 = 0xb17217f7d1cf79ab; /* in units of 2^-64 */
    int zeros = __builtin_clzll(random | 1);
    uint64_t mantissa = (random | 1) << zeros, fraction = 0;

    /* Each squaring of the mantissa yields the next bit of its logarithm. */
    for (int i = 0; i < FRACTION_BITS; i++) {
        uint64_t square = (__uint128_t)mantissa * mantissa >> 64, carry = square >> 63;

        fraction = fraction << 1 | carry;
        mantissa = square << (1 - carry);
    }
    uint64_t minus_log2 = ((uint64_t)(zeros + 1) << FRACTION_BITS) - fraction;
    uint64_t minus_ln = (__uint128_t)minus_log2 * ln2 >> 64;

    return (__uint128_t)minus_ln * period >> FRACTION_BITS;
}
