#include "arch/thread_state.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

enum {
    /* glibc's struct pthread ends at the thread pointer, and has had 1,792 to 1,984 bytes. */
    THREAD_RECORD_SIZE = 1984,
    FIRST_KEYS_AT = 0x110, /* its `specific_1stblock` */
    TLS_HEADER_SIZE = 16,
    VECTOR_WORDS = 64,
    SYSTEM_CALL_NUMBER = 8, /* the register */
    SVC = (int)0xd4000001,
};

const uint32_t preserved_registers = 0x3ff << 19 | 1 << ARCH_DWARF_FP;
const uint64_t thread_record_mark = ARCH_GLIBC_THREAD_KEYS, thread_record_alignment = 16;
const int stack_pointer_register = ARCH_DWARF_SP;

/* Gives how many bytes the thread has of that set, or 0. */
static size_t read_set(pid_t tid, long set, void *registers, size_t size)
{
    struct iovec buffer = {registers, size};

    return ptrace(PTRACE_GETREGSET, tid, set, &buffer) ? 0 : buffer.iov_len;
}

/* A call preserves the low halves of v8 to v15, so those count even in a system call. */
static void read_vector_registers(struct thread_state *state)
{
    uint64_t words[VECTOR_WORDS];

    if (!read_set(state->tid, NT_PRFPREG, words, sizeof(words)))
        return;
    for (size_t i = 0; i < VECTOR_WORDS; i++)
        if (words[i] && (state->system_call < 0 || (i % 2 == 0 && i / 2 >= 8 && i / 2 < 16)))
            vec_push(&state->vector_words, words[i]);
}

/*
 * The kernel forgets the number of a call before it lets a tracer stop the thread there. It leaves
 * pc at the svc, if the call is to be made again, and else after it.
 */
static long system_call_at(pid_t tid, const struct user_regs_struct *regs)
{
    uint64_t around = ptrace(PTRACE_PEEKTEXT, tid, regs->pc - 4, 0);

    return (int)around == SVC || (int)(around >> 32) == SVC ? (long)regs->regs[SYSTEM_CALL_NUMBER]
                                                            : -1;
}

int thread_state_read(struct thread_state *state, pid_t tid)
{
    struct user_regs_struct regs;
    size_t size = read_set(tid, NT_PRSTATUS, &regs, sizeof(regs));

    if (size != sizeof(regs)) {
        errno = size ? ENOEXEC : errno;
        return -1;
    }
    vec_deinit(&state->vector_words);
    *state = (struct thread_state){.tid = tid,
                                   .pc = regs.pc,
                                   .stack_pointer = regs.sp,
                                   .system_call = system_call_at(tid, &regs)};
    memcpy(state->general, regs.regs, sizeof(regs.regs));
    state->general[ARCH_DWARF_SP] = regs.sp;
    read_set(tid, NT_ARM_TLS, &state->thread_pointer, sizeof(state->thread_pointer));
    read_vector_registers(state);
    return 0;
}

/* There is no red zone. */
uint64_t thread_stack_floor(const struct thread_state *thread)
{
    return thread->stack_pointer;
}

struct address_range thread_block_range(uint64_t thread_pointer, uint64_t tls_size)
{
    return (struct address_range){thread_pointer - MIN(THREAD_RECORD_SIZE, thread_pointer),
                                  thread_pointer + TLS_HEADER_SIZE + tls_size};
}

/* The first block of a thread's keys is part of the record itself. */
bool thread_record_begins(uint64_t address, const uint64_t words[static 3])
{
    return words[0] == address + FIRST_KEYS_AT;
}

uint64_t code_address(uint64_t return_address)
{
    return without_signature(return_address);
}
