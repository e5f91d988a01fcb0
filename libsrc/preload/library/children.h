/*
 * New programs, and the process's end. memscope is told of each program before it runs, so that it
 * knows to expect a greeting, and can tell when none comes.
 */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

/* For syscall(), with SYS_execve or SYS_execveat. */
long exec_by_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e);

/* For syscall(), with a SYS_clone that copies the memory and keeps the stack. */
long fork_by_syscall(uintptr_t flags, uintptr_t c, uintptr_t d, uintptr_t e);

/* Lets memscope look at the process once more. */
void note_exit(void);

#pragma GCC visibility pop
