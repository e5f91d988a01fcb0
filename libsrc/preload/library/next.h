/* The functions that the program would have called without this library, and those that it uses. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

#include "preload/library/dynamic_symbols.h"

#pragma GCC visibility push(hidden)

/* The library exports these, beside the heap's. Each is the first definition after ours. */
/* clang-format off */
#define WRAPPED_FUNCTIONS(ROW) \
    ROW(mmap) ROW(mmap64) ROW(munmap) ROW(mremap) ROW(sbrk) ROW(brk) ROW(shmat) ROW(shmdt) \
    ROW(syscall) ROW(prctl) ROW(pthread_create) ROW(_exit) ROW(mlockall) \
    ROW(execve) ROW(execv) ROW(execvp) ROW(execvpe) ROW(execl) ROW(execlp) ROW(execle) \
    ROW(fexecve) ROW(posix_spawn) ROW(posix_spawnp) ROW(system) ROW(popen)

/* These are libc's own, since a sanitizer's wrapper may not be ready for us. */
#define LIBC_FUNCTIONS(ROW) \
    ROW(dl_iterate_phdr) ROW(clock_gettime) ROW(sched_getcpu) ROW(__register_atfork) \
    ROW(pthread_atfork) ROW(pthread_key_create) ROW(pthread_setspecific) ROW(pthread_attr_init) \
    ROW(pthread_attr_getstack) ROW(pthread_attr_getstacksize) ROW(pthread_attr_getguardsize) \
    ROW(pthread_getspecific) ROW(__cxa_atexit)
/* clang-format on */

/* glibc's pthread_atfork is a static stub around this, which musl lacks. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *dso);

int __cxa_atexit(void (*handler)(void *), void *argument, void *dso);

struct next_functions {
#define ROW(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    WRAPPED_FUNCTIONS(ROW)
    LIBC_FUNCTIONS(ROW)
#undef ROW
};

/* One that this libc lacks is NULL. */
extern struct next_functions next;

/* From the thread pointer to the struct rseq that glibc 2.35 and later registers, or 0. */
extern ptrdiff_t rseq_offset;

bool module_is_libc(const struct loaded_module *module);

/* Calls `visit` for each module, in the order of the loader's search, under its lock. */
void each_module(void (*visit)(const struct loaded_module *module, void *context), void *context);

void find_next_functions(void);

/* The address of our own function of that name. */
uintptr_t our_function(const char *name);

#pragma GCC visibility pop
