/* The wrappers of the functions that map memory, and of syscall(). */
#include <linux/seccomp.h>

#include "preload/library/children.h"
#include "preload/library/next.h"
#include "preload/library/python/python_stack.h"
#include "preload/library/sandbox.h"
#include "preload/library/stacks/stack.h"

/* A call of any of these functions, as the system call that it stands for. */
struct call {
    long number;
    uintptr_t arguments[6];
    struct origin origin;
    uint64_t entered;
    uintptr_t old_break;
};

static bool wants_mappings(void)
{
    return current_session() && thread.wanted != WANT_NOTHING;
}

static void begin(struct call *call)
{
    uint32_t cpu;

    if (call->number == SYS_munmap && thread.session && runs_python(thread.session))
        python_memory_goes(thread.session, call->origin.frame->return_address, call->arguments[0],
                           call->arguments[1]);
    if (thread.session)
        call->entered = record_time(thread.session, &cpu);
    if (call->number == SYS_brk)
        call->old_break = raw_syscall(SYS_brk, 0);
}

static uint64_t segment_size(int id)
{
    struct shmid_ds status = {0};

    raw_syscall(SYS_shmctl, id, IPC_STAT, &status);
    return status.shm_segsz;
}

static struct mapping_call describe(const struct call *call, uintptr_t result)
{
    const uintptr_t *arguments = call->arguments;
    struct mapping_call mapping = {result, .old_address = arguments[0], .entered = call->entered};

    if (call->number == SYS_mmap) {
        mapping.size = arguments[1];
    } else if (call->number == SYS_munmap) {
        mapping.old_size = arguments[1];
    } else if (call->number == SYS_mremap) {
        mapping.old_size = arguments[3] & MREMAP_DONTUNMAP ? 0 : arguments[1];
        mapping.size = arguments[2];
    } else if (call->number == SYS_shmat) {
        mapping.size = segment_size(arguments[0]);
    } else if (call->number == SYS_shmdt) {
        mapping.old_size = ALL_OF_MAPPING;
    } else {
        uintptr_t now = raw_syscall(SYS_brk, 0);

        mapping.address = call->old_break;
        mapping.size = now > call->old_break ? now - call->old_break : 0;
        mapping.old_address = now;
        mapping.old_size = now < call->old_break ? call->old_break - now : 0;
    }
    return mapping;
}

static bool has_rules_within(const struct channel *channel, uint64_t start, uint64_t size)
{
    uint32_t count = load_acquire(&channel->range_count);

    for (uint32_t i = 0; i < count && i < MAX_RANGES; i++)
        if (start < channel->ranges[i].end && channel->ranges[i].start < start + size)
            return true;
    return false;
}

static uintptr_t end(const struct call *call, uintptr_t result)
{
    struct session *session = thread.session;

    if (result == -1UL || !session)
        return result;

    struct mapping_call mapping = describe(call, result);

    /* Even a mapping that is not counted replaces what was there. */
    if (mapping.size || mapping.old_size)
        send_mapping(session, mapping.size && thread.wanted == WANT_ALL ? &call->origin : NULL,
                     &mapping);
    if (call->number == SYS_mmap && call->arguments[2] & PROT_EXEC &&
        has_rules_within(session->channel, result, mapping.size))
        ask_in(session, RECORD_NEW_CODE);
    return result;
}

/* These too take only words in registers. Those that give an int give -1 as one. */
typedef uintptr_t mapping_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                                   uintptr_t);

#define WRAPPER(name, number, real, Result)                                                        \
    EXPORT mapping_function wrap_##name __asm__(#name);                                            \
    uintptr_t wrap_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,         \
                          uintptr_t f)                                                             \
    {                                                                                              \
        struct origin origin = ORIGIN_OF(__builtin_frame_address(0));                              \
        bool is_wanted = wants_mappings();                                                         \
        mapping_function *function = (mapping_function *)(void *)(real);                           \
                                                                                                   \
        if (!is_wanted)                                                                            \
            return function(a, b, c, d, e, f);                                                     \
                                                                                                   \
        struct call call = {number, {a, b, c, d, e, f}, .origin = origin};                         \
                                                                                                   \
        begin(&call);                                                                              \
        return end(&call, (Result)function(a, b, c, d, e, f));                                     \
    }

WRAPPER(mmap, SYS_mmap, next.mmap, long)
WRAPPER(mmap64, SYS_mmap, next.mmap64 ?: next.mmap, long)
WRAPPER(munmap, SYS_munmap, next.munmap, int)
WRAPPER(mremap, SYS_mremap, next.mremap, long)
WRAPPER(sbrk, SYS_brk, next.sbrk, long)
WRAPPER(brk, SYS_brk, next.brk, int)
WRAPPER(shmat, SYS_shmat, next.shmat, long)
WRAPPER(shmdt, SYS_shmdt, next.shmdt, int)

static bool maps_or_unmaps(long number)
{
    return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap ||
           number == SYS_brk || number == SYS_shmat || number == SYS_shmdt;
}

static NOINLINE long map_by_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
                                    uintptr_t e, uintptr_t f)
{
    struct origin origin = ORIGIN_OF(__builtin_frame_address(0));
    struct call call = {number, {a, b, c, d, e, f}, .origin = origin};

    if (!wants_mappings())
        return next.syscall(number, a, b, c, d, e, f);
    begin(&call);
    return end(&call, next.syscall(number, a, b, c, d, e, f));
}

EXPORT long wrap_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
                         uintptr_t e, uintptr_t f) __asm__("syscall");

/* The last line must be a tail call: a clone may return on another stack, and a vfork twice. */
long wrap_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
                  uintptr_t f)
{
    if (unlikely(!next.syscall))
        catch_up();
    if (maps_or_unmaps(number))
        return map_by_syscall(number, a, b, c, d, e, f);
    if (number == SYS_execve || number == SYS_execveat)
        return exec_by_syscall(number, a, b, c, d, e);
    if (number == SYS_clone && !(a & (CLONE_VM | CLONE_VFORK)) && !b)
        return fork_by_syscall(a, c, d, e);
    if (number == SYS_exit_group)
        note_exit();
    else if (number == SYS_seccomp && a <= SECCOMP_SET_MODE_FILTER)
        note_seccomp(a == SECCOMP_SET_MODE_STRICT, (const void *)c);
    else if (number == SYS_prctl)
        note_prctl((int)a, b, c);
    return next.syscall(number, a, b, c, d, e, f);
}
