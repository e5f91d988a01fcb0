#include "arch/thread_state.h"

#include <elf.h>
#include <errno.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

enum {
    CODE_SEGMENT_64 = 0x33,
    RED_ZONE = 128,
    THREAD_RECORD_SIZE = 2432, /* glibc's struct pthread has had 2,304 to 2,368 bytes */
    /* In the XSAVE area: from xmm0 to the end of the AVX-512 registers. */
    XSAVE_FIRST_VECTOR = 160,
    XSAVE_VECTORS_END = 2688,
};

const uint32_t preserved_registers = 1 << ARCH_DWARF_RBX | 1 << ARCH_DWARF_RBP | 0xf << 12;
const uint64_t thread_record_mark = 0, thread_record_alignment = 64;
const int stack_pointer_register = ARCH_DWARF_RSP;

static void read_vector_registers(struct thread_state *state)
{
    uint64_t area[XSAVE_VECTORS_END / sizeof(uint64_t)];
    struct iovec buffer = {area, sizeof(area)};

    if (ptrace(PTRACE_GETREGSET, state->tid, NT_X86_XSTATE, &buffer) &&
        ptrace(PTRACE_GETREGSET, state->tid, NT_PRFPREG, &buffer))
        return;
    for (size_t at = XSAVE_FIRST_VECTOR; at < buffer.iov_len; at += sizeof(*area))
        if (area[at / sizeof(*area)])
            vec_push(&state->vector_words, area[at / sizeof(*area)]);
}

int thread_state_read(struct thread_state *state, pid_t tid)
{
    struct user_regs_struct r;

    if (ptrace(PTRACE_GETREGS, tid, 0, &r))
        return -1;
    if (r.cs != CODE_SEGMENT_64) {
        errno = ENOEXEC;
        return -1;
    }
    vec_deinit(&state->vector_words);
    *state = (struct thread_state){
        .tid = tid,
        .pc = r.rip,
        .stack_pointer = r.rsp,
        .thread_pointer = r.fs_base,
        .system_call = MAX((long)r.orig_rax, -1),
        .general = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
                    r.r11, r.r12, r.r13, r.r14, r.r15},
    };
    if (state->system_call < 0)
        read_vector_registers(state);
    return 0;
}

uint64_t thread_stack_floor(const struct thread_state *thread)
{
    return thread->stack_pointer - (thread->is_at_call ? 0 : RED_ZONE);
}

struct address_range thread_block_range(uint64_t thread_pointer, uint64_t tls_size)
{
    return (struct address_range){thread_pointer - MIN(tls_size, thread_pointer),
                                  thread_pointer + THREAD_RECORD_SIZE};
}

/* The ABI has the first word point to itself, and glibc has the third do so too. */
bool thread_record_begins(uint64_t address, const uint64_t words[static 3])
{
    return words[0] == address && words[2] == address;
}

uint64_t code_address(uint64_t return_address)
{
    return return_address;
}
