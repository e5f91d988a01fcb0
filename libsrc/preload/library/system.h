/*
 * The little that the library needs of a C library, without calling one. A hook must keep errno,
 * must not be a cancellation point, and may run before a sanitizer that wraps libc is ready.
 */
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "preload/protocol.h"

#define EXPORT __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define FLATTEN __attribute__((flatten)) /* inlines the code that is shared with BPF too */
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define load_relaxed(place) atomic_load_explicit(place, memory_order_relaxed)
#define load_acquire(place) atomic_load_explicit(place, memory_order_acquire)
#define store_relaxed(place, value) atomic_store_explicit(place, value, memory_order_relaxed)
#define store_release(place, value) atomic_store_explicit(place, value, memory_order_release)

/* Keeps the order of what a signal handler on this thread may see. */
#define signal_fence() atomic_signal_fence(memory_order_seq_cst)

#pragma GCC visibility push(hidden)

/* Set once a seccomp filter may kill even for the calls that recording needs. */
extern _Atomic bool is_silenced;
extern _Atomic uint32_t system_calls_under_way;

#pragma GCC visibility pop

static inline void end_system_calls(void)
{
    atomic_fetch_sub(&system_calls_under_way, 1);
}

/* False if none may be made. Otherwise another thread's filter waits for end_system_calls(). */
static inline bool begin_system_calls(void)
{
    atomic_fetch_add(&system_calls_under_way, 1);
    if (!atomic_load(&is_silenced))
        return true;
    end_system_calls();
    return false;
}

static inline long syscall_unless_silenced(long number, long a, long b, long c, long d, long e,
                                           long f)
{
    if (!begin_system_calls())
        return -EPERM;

    long result = raw_syscall6(number, a, b, c, d, e, f);

    end_system_calls();
    return result;
}

/* raw_syscall(SYS_close, fd): gives the result, or minus the error's number. */
#define raw_syscall(...) raw_syscall_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define raw_syscall_padded(number, a, b, c, d, e, f, ...)                                          \
    syscall_unless_silenced(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e),         \
                            (long)(f))

/* Sleeps for at most NAP_MS, while the word has that value. */
static inline void nap_on(const volatile void *word, uint32_t value)
{
    const struct timespec nap = {.tv_nsec = NAP_MS * 1000000L};

    raw_syscall(SYS_futex, word, FUTEX_WAIT, value, &nap);
}

static inline void wake_all(const volatile void *word)
{
    raw_syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

/* What follows the prefix, or NULL if the text does not begin with it. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}

static inline bool same_text(const char *a, const char *b)
{
    const char *rest = after_prefix(a, b);

    return rest && !*rest;
}
