/* What code that runs inside a target needs of arm64. None of it touches errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/auxv.h>

#include "arch/aarch64/rule.h"

/* The name that the kernel gives the generic timer, which runs in step on all CPUs. */
#define CYCLE_COUNTER_NAME "arch_sys_counter"

enum {
    SMALLEST_PAGE = 4096,
    CACHE_LINE = 128, /* Apple's; most others have 64 bytes */
};

/* Gives the result, or minus the error's number. */
static inline long raw_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;

    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

static inline bool has_cycle_counter(void)
{
    return true;
}

/*
 * It is read after all earlier loads, and before any later store can be seen. A tick may take 40
 * ns, in which a block can pass to another thread. So this waits for the next one, and all that
 * follows from the caller's work has a later time.
 */
static inline uint64_t read_cycle_counter(const uint32_t *cpu)
{
    uint64_t first, now;

    (void)cpu;
    __asm__ volatile("dsb ld; isb; mrs %0, cntvct_el0" : "=r"(first) : : "memory");
    do
        __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(now) : : "memory");
    while (now == first);
    return first;
}

/* Loads may pass each other here, so a thread cannot know that it needs no order. */
static inline uint64_t read_cycle_counter_unordered(void)
{
    return read_cycle_counter(0);
}

/* Whether read_cycle_counter() tells the CPU. */
#define CYCLE_COUNTER_TELLS_CPU false

/* Keeps later loads from being made before the counter was read. */
static inline void fence_after_cycle_counter(void)
{
    __asm__ volatile("isb" : : : "memory");
}

static inline void prefetch_for_writing(const void *place)
{
    __builtin_prefetch(place, 1);
}

/* glibc and musl keep a thread's control block, which ends where this points, above its stack. */
static inline uint64_t thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}

/* What a frame pointer points to. */
struct frame_record {
    uint64_t frame_pointer, return_address;
};

/* Where a function was called from. */
struct origin {
    const struct frame_record *frame; /* of that function */
    uint64_t sp;                      /* at the call */
};

/*
 * gcc puts the record at the bottom of a frame, and so the frame's size is needed too. If `frame`
 * is not the function's own, it must be that of a caller whose frame holds nothing but the record.
 */
#define ORIGIN_OF(frame)                                                                           \
    ((struct origin){frame, (frame) == __builtin_frame_address(0)                                  \
                                ? (uintptr_t)__builtin_dwarf_cfa()                                 \
                                : (uintptr_t)(frame) + sizeof(struct frame_record)})

static inline struct walk walk_from_origin(struct origin origin)
{
    return (struct walk){.pc = origin.frame->return_address,
                         .sp = origin.sp,
                         .fp.value = origin.frame->frame_pointer};
}

/* The register of a walk that is the frame pointer. */
#define walk_frame_pointer(walk) ((walk)->fp)

/* What a step depends on, beyond the program counter, the stack pointer and the stack. */

static inline bool step_reads_frame_pointer(uint64_t rule)
{
    return (1 << RULE_NONE | 1 << RULE_FP | 1 << RULE_GO) >> rule_kind(rule) & 1;
}

/* The link register. A frame record counts too, since it makes the next step read fp. */
static inline bool step_reads_other_register(uint64_t rule)
{
    uint64_t kind = rule_kind(rule);

    return kind == RULE_NONE || kind == RULE_GO ||
           ((kind == RULE_SP || kind == RULE_FP) && !rule_lr_slot(rule));
}

/* Nearly all are: they read just the return address, and at most the frame pointer. */
static inline bool step_is_plain(uint64_t rule)
{
    return (rule_kind(rule) == RULE_SP || rule_kind(rule) == RULE_FP) && rule_lr_slot(rule);
}

/* Calls the resolver of an indirect function, as the loader would. */
static inline uintptr_t resolve_ifunc(uintptr_t resolver)
{
    const uint64_t has_second_argument = 1ULL << 62;
    const uint64_t features[] = {3 * sizeof(uint64_t), getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};

    return ((uintptr_t(*)(uint64_t, const uint64_t *))resolver)(features[1] | has_second_argument,
                                                                features);
}
