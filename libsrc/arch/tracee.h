/* What ptrace shows of a process that is stopped in a system call. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether its loader has mapped the libraries, and is about to call them. True if that is unknown.
 */
bool tracee_is_loaded(pid_t pid);

/*
 * For a thread that PTRACE_INTERRUPT has stopped. If that ended a wait without a timeout with
 * EINTR, the kernel is to make the call again, unless a signal's handler runs first.
 */
void tracee_restart_wait(pid_t tid);
