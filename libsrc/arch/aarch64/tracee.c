#include "arch/tracee.h"

#include <elf.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

/*
 * The loader sets up the first thread at that point: it sets the thread pointer, which exec has
 * cleared, and goes on to call set_tid_address().
 */
bool tracee_is_loaded(pid_t pid)
{
    struct user_regs_struct regs;
    uint64_t thread_pointer = 0;
    struct iovec general = {&regs, sizeof(regs)}, tls = {&thread_pointer, sizeof(thread_pointer)};

    /* A 32-bit program has fewer bytes of registers. */
    return ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &general) ||
           general.iov_len != sizeof(regs) || ptrace(PTRACE_GETREGSET, pid, NT_ARM_TLS, &tls) ||
           thread_pointer;
}

/*
 * It cannot be done safely here. The result has overwritten the first argument, and ptrace does not
 * show orig_x0. The kernel has also settled the restart before the stop, so a call that we rewound
 * would not end for a signal.
 */
void tracee_restart_wait(pid_t tid)
{
    (void)tid;
}
