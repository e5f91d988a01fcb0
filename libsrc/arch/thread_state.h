/* What a scan needs to know of a thread that ptrace has stopped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "arch/arch.h"
#include "base/vec.h"

enum {
    MAX_GENERAL_REGISTERS = 32
};

struct thread_state {
    pid_t tid;
    uint64_t pc, stack_pointer, thread_pointer;
    long system_call;                        /* the number of the one that it is in, or -1 */
    bool is_at_call;                         /* so that nothing below the stack pointer is of use */
    uint64_t general[MAX_GENERAL_REGISTERS]; /* by DWARF's numbers */
    VEC(uint64_t) vector_words;              /* empty in a system call, where they are dead */
};

/* For the thread's tracer. Gives 0, or -1 with errno, which is ENOEXEC for a 32-bit program. */
int thread_state_read(struct thread_state *state, pid_t tid);

struct address_range {
    uint64_t start, end;
};

/* The lowest address at which a thread's stack may hold something of use. */
uint64_t thread_stack_floor(const struct thread_state *thread);

/* Where the C library's record of a thread lies, with `tls_size` bytes of static TLS beside it. */
struct address_range thread_block_range(uint64_t thread_pointer, uint64_t tls_size);

/* Whether glibc's record of a thread may begin at `address`, given the words at its mark. */
extern const uint64_t thread_record_mark, thread_record_alignment;
bool thread_record_begins(uint64_t address, const uint64_t words[static 3]);

/* A saved return address without its signature. */
uint64_t code_address(uint64_t return_address);

/* By DWARF's numbers. The first has a bit for each register that a call leaves as it was. */
extern const uint32_t preserved_registers;
extern const int stack_pointer_register;
