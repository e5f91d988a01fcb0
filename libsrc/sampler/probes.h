/* The places where the tool listens, and the switches that tell whether it does. */
#pragma once

#include <emmintrin.h>
#include <stdbool.h>

#include "allocators/sampler_protocol.h"

#pragma GCC visibility push(hidden)

extern volatile struct sampler_switches switches __attribute__((aligned(64)));

void report_alloc(uintptr_t block, uintptr_t size, uintptr_t period);
void report_free(uintptr_t block, uintptr_t was_temporary);

/* A system call that no probe sees, and that leaves errno alone. */
long quiet_syscall(long number, long a, long b, long c, long d, long e, long f);

#pragma GCC visibility pop

/* Read at every allocation, so that a new period holds from its first byte. */
static inline uint32_t current_period(void)
{
    const volatile __m128i *bits = (const volatile __m128i *)switches.period;
    uint32_t low = _mm_movemask_epi8(_mm_slli_epi16(_mm_packus_epi16(bits[0], bits[1]), 7));
    uint32_t high = _mm_movemask_epi8(_mm_slli_epi16(_mm_packus_epi16(bits[2], bits[3]), 7));

    return high << 16 | low;
}
