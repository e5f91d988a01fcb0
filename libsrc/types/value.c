#include "types/value.h"

static uint64_t magnitude(uint64_t number)
{
    return (int64_t)number < 0 ? -number : number;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

struct value value_add(struct value a, struct value b, uint64_t fresh)
{
    struct value sum = a.origin ? a : b;

    if (a.origin && b.origin)
        return value_unknown(fresh);
    sum.offset = a.offset + b.offset;
    if (!a.step || !b.step || a.unknown == b.unknown) {
        sum.step = a.step + b.step;
        sum.unknown = a.step ? a.unknown : b.unknown;
    } else {
        sum.step = common_divisor(magnitude(a.step), magnitude(b.step));
        sum.unknown = fresh;
    }
    return sum;
}

struct value value_multiply(struct value value, uint64_t factor, uint64_t fresh)
{
    if (value.origin && factor != 1)
        value = value_unknown(fresh);
    value.offset *= factor;
    value.step *= factor;
    return value;
}
