#include "preload/library/sandbox.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

#include "preload/library/current_session.h"
#include "preload/library/next.h"

enum {
    ANY_CALL = -1,
    SILENCING_NAPS = 25,
};

_Atomic bool is_silenced;
_Atomic uint32_t system_calls_under_way;

/* All that the library calls once it is sandboxed. The vDSO may fall back on the last two. */
static const int recording_calls[] = {
    SYS_futex,    SYS_getpid, SYS_gettid, SYS_rt_sigprocmask, SYS_mmap,  SYS_munmap,
    SYS_mprotect, SYS_brk,    SYS_shmctl, SYS_clock_gettime,  SYS_getcpu};

/* What a filter's accumulator may hold on reaching an instruction. None means it is not reached. */
enum {
    HOLDS_NUMBER = 1,
    HOLDS_ARCH = 2,
    HOLDS_UNKNOWN = 4,
};

extern const ElfW(Ehdr) our_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static bool is_harmless(struct sock_filter verdict)
{
    uint32_t action = verdict.k & SECCOMP_RET_ACTION_FULL;

    return BPF_RVAL(verdict.code) == BPF_K &&
           (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_ERRNO ||
            action == SECCOMP_RET_LOG);
}

static bool may_branch(struct sock_filter jump, uint8_t holds, int call, bool way)
{
    uint32_t arch = our_header.e_machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
    uint32_t value = holds == HOLDS_ARCH ? arch : (uint32_t)call;

    if (call == ANY_CALL || BPF_SRC(jump.code) != BPF_K ||
        (holds != HOLDS_NUMBER && holds != HOLDS_ARCH))
        return true;
    switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
        return (value == jump.k) == way;
    case BPF_JGT:
        return (value > jump.k) == way;
    case BPF_JGE:
        return (value >= jump.k) == way;
    default:
        return ((value & jump.k) != 0) == way;
    }
}

static uint8_t holds_after(struct sock_filter instruction)
{
    if (instruction.code != (BPF_LD | BPF_W | BPF_ABS))
        return HOLDS_UNKNOWN;
    return instruction.k == offsetof(struct seccomp_data, nr)     ? HOLDS_NUMBER
           : instruction.k == offsetof(struct seccomp_data, arch) ? HOLDS_ARCH
                                                                  : HOLDS_UNKNOWN;
}

/* With any arguments. Jumps only go forward, so one pass follows every path. */
static bool may_kill(const struct sock_fprog *filter, int call)
{
    /* The kernel refuses these. */
    if (!filter || !filter->filter || filter->len > BPF_MAXINSNS)
        return false;

    uint8_t holds[BPF_MAXINSNS + UINT8_MAX + 1] = {HOLDS_UNKNOWN};

    for (uint32_t i = 0; i < filter->len; i++) {
        struct sock_filter instruction = filter->filter[i];
        uint8_t *following = &holds[i + 1];

        if (!holds[i])
            continue;
        if (BPF_CLASS(instruction.code) == BPF_RET) {
            if (!is_harmless(instruction))
                return true;
        } else if (BPF_CLASS(instruction.code) != BPF_JMP) {
            *following |= holds_after(instruction);
        } else if (BPF_OP(instruction.code) != BPF_JA) {
            following[instruction.jt] |=
                may_branch(instruction, holds[i], call, true) ? holds[i] : 0;
            following[instruction.jf] |=
                may_branch(instruction, holds[i], call, false) ? holds[i] : 0;
        } else if (instruction.k < filter->len - i) {
            following[instruction.k] |= holds[i];
        }
    }
    return false;
}

static bool may_kill_for_recording(const struct sock_fprog *filter)
{
    for (size_t i = 0; i < sizeof(recording_calls) / sizeof(*recording_calls); i++)
        if (may_kill(filter, recording_calls[i]))
            return true;
    return false;
}

/* The filter may be for every thread. The wait has a limit, since a fork leaves the count stale. */
static void fall_silent(void)
{
    const struct timespec nap = {.tv_nsec = NAP_MS * 1000000L};

    leave_for_good();
    if (atomic_exchange(&is_silenced, true))
        return;
    for (uint32_t naps = 0, count;
         naps < SILENCING_NAPS && (count = atomic_load(&system_calls_under_way)); naps++)
        raw_syscall6(SYS_futex, (long)&system_calls_under_way, FUTEX_WAIT, count, (long)&nap, 0, 0);
}

void note_seccomp(bool is_strict, const struct sock_fprog *filter)
{
    /* libseccomp asks for strict mode with a stray argument, to see whether the call exists. */
    if (is_strict ? filter != NULL : !may_kill(filter, ANY_CALL))
        return;
    current_session();
    store_relaxed(&is_sandboxed, true);
    if (is_strict || may_kill_for_recording(filter))
        fall_silent();
}

void note_prctl(int option, uintptr_t a, uintptr_t b)
{
    if (option == PR_SET_SECCOMP) {
        note_seccomp(a == SECCOMP_MODE_STRICT, a == SECCOMP_MODE_STRICT ? NULL : (const void *)b);
    } else if (option == PR_SET_TSC && (int)a == PR_TSC_SIGSEGV) {
        /* Each record has the time, and the vDSO's clock reads the cycle counter too. */
        current_session();
        leave_for_good();
    }
}

EXPORT int wrap_prctl(int option, uintptr_t a, uintptr_t b, uintptr_t c,
                      uintptr_t d) __asm__("prctl");

int wrap_prctl(int option, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    if (!next.prctl)
        catch_up();
    note_prctl(option, a, b);
    return next.prctl(option, a, b, c, d);
}
