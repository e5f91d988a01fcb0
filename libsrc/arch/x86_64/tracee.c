#include "arch/tracee.h"

#include <asm/prctl.h>
#include <errno.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "arch/arch.h"

enum {
    ERESTARTNOHAND = 514,  /* the kernel's own: EINTR if a handler runs, and else a restart */
    URING_HAS_TIMEOUT = 8, /* IORING_ENTER_EXT_ARG */
};

/* The loader sets up the first thread at that point. */
bool tracee_is_loaded(pid_t pid)
{
    struct user_regs_struct regs;

    return ptrace(PTRACE_GETREGS, pid, 0, &regs) || regs.cs != ARCH_CODE_SEGMENT ||
           (regs.orig_rax == SYS_arch_prctl && regs.rdi == ARCH_SET_FS);
}

/*
 * These have done nothing when they give EINTR. A timeout would begin anew. That rules out the
 * waits of event loops, which expect EINTR and keep their timers by them. A socket's timeout is
 * only a last resort, and a program without handlers may take EINTR there for a failure.
 */
static bool is_restartable(const struct user_regs_struct *regs)
{
    switch (regs->orig_rax) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_accept:
    case SYS_accept4:
    case SYS_semop:
        return true;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (int)regs->r10 < 0;
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        return !regs->r10;
    case SYS_rt_sigtimedwait:
        return !regs->rdx;
    case SYS_io_getevents:
        return !regs->r8;
    case SYS_io_uring_enter:
        return !(regs->r10 & URING_HAS_TIMEOUT);
    default:
        return false;
    }
}

void tracee_restart_wait(pid_t tid)
{
    struct user_regs_struct regs;

    if (ptrace(PTRACE_GETREGS, tid, 0, &regs) == 0 && regs.cs == ARCH_CODE_SEGMENT &&
        (long)regs.rax == -EINTR && is_restartable(&regs))
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), (long)-ERESTARTNOHAND);
}
