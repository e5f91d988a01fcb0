/* Numbers, sizes and durations as users type them. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/error.h"

#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

/* A whole decimal number within [min, max]. */
int parse_integer(const char *text, int64_t min, int64_t max, int64_t *value, struct error *err);

/* "4096", "64K", "1.5MiB": powers of 1024, in any letter case. At most INT64_MAX. */
int parse_size(const char *text, uint64_t *bytes, struct error *err);

/* "250ms", "1.5s", "2m", "1h"; seconds if there is no unit. At most INT64_MAX. */
int parse_duration(const char *text, uint64_t *ns, struct error *err);

/* CLOCK_MONOTONIC, in nanoseconds. */
uint64_t monotonic_ns(void);

/* The processor time that the calling thread has used. */
uint64_t thread_cpu_ns(void);

/* The same as the kernel's own records have it: a time namespace does not shift it. */
uint64_t kernel_now(void);

static inline struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}
