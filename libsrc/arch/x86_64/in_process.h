/* What code that runs inside a target needs of x86-64. None of it calls libc or touches errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/x86_64/rule.h"

/* The name that the kernel gives the cycle counter if it runs in step on all CPUs. */
#define CYCLE_COUNTER_NAME "tsc"

enum {
    SMALLEST_PAGE = 4096,
    CACHE_LINE = 64,
};

/* Gives the result, or minus the error's number. */
static inline long raw_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* Whether the CPU has the instruction that read_cycle_counter() uses. */
static inline bool has_cycle_counter(void)
{
    uint32_t leaf = 0x80000001, b, c = 0, features;

    __asm__("cpuid" : "+a"(leaf), "=b"(b), "+c"(c), "=d"(features));
    return features >> 27 & 1;
}

/* It is read after all earlier loads, and before any later store can be seen. */
static inline uint64_t read_cycle_counter(uint32_t *cpu)
{
    uint32_t low, high, node_and_cpu;

    __asm__ volatile("rdtscp" : "=a"(low), "=d"(high), "=c"(node_and_cpu) : : "memory");
    *cpu = node_and_cpu & 0xfff;
    return (uint64_t)high << 32 | low;
}

/* In half the time, and without waiting for earlier loads. */
static inline uint64_t read_cycle_counter_unordered(void)
{
    return __builtin_ia32_rdtsc();
}

/* Whether read_cycle_counter() tells the CPU. */
#define CYCLE_COUNTER_TELLS_CPU true

/* Keeps later loads from being made before the counter was read. */
static inline void fence_after_cycle_counter(void)
{
    __asm__ volatile("lfence" : : : "memory");
}

/* The compiler's own would only ask to read. A CPU that lacks this takes it for a nop. */
static inline void prefetch_for_writing(const void *place)
{
    __asm__("prefetchw %0" : : "m"(*(const char *)place));
}

/* glibc and musl keep a thread's control block, which this points to, above its stack. */
static inline uint64_t thread_pointer(void)
{
    uint64_t pointer;

    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* What a frame pointer points to. */
struct frame_record {
    uint64_t frame_pointer, return_address;
};

/* Where a function was called from. */
struct origin {
    const struct frame_record *frame; /* of that function */
    uint64_t bx;
};

/* This must be the first thing that the function evaluates, while rbx is still its caller's. */
#define ORIGIN_OF(frame)                                                                           \
    ({                                                                                             \
        uint64_t bx_;                                                                              \
        __asm__ volatile("" : "=b"(bx_));                                                          \
        (struct origin){frame, bx_};                                                               \
    })

static inline struct walk walk_from_origin(struct origin origin)
{
    return (struct walk){.pc = origin.frame->return_address,
                         .sp = (uintptr_t)(origin.frame + 1),
                         .bp.value = origin.frame->frame_pointer,
                         .bx.value = origin.bx};
}

/* The register of a walk that is the frame pointer. */
#define walk_frame_pointer(walk) ((walk)->bp)

/* What a step depends on, beyond the program counter, the stack pointer and the stack. */

static inline bool step_reads_frame_pointer(uint64_t rule)
{
    return (1 << RULE_NONE | 1 << RULE_BP | 1 << RULE_AT_BP | 1 << RULE_GO) >> rule_kind(rule) & 1;
}

static inline bool step_reads_other_register(uint64_t rule)
{
    return rule_kind(rule) == RULE_BX;
}

/* Nearly all are: they read just the return address, and at most the frame pointer. */
static inline bool step_is_plain(uint64_t rule)
{
    return rule_kind(rule) == RULE_SP || rule_kind(rule) == RULE_BP;
}

/* Calls the resolver of an indirect function, as the loader would. */
static inline uintptr_t resolve_ifunc(uintptr_t resolver)
{
    return ((uintptr_t(*)(void))resolver)();
}
