#include "arch/tracee.h"

#include <asm/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "arch/arch.h"

/* The loader sets up the first thread at that point. */
bool tracee_is_loaded(pid_t pid)
{
    struct user_regs_struct regs;

    return ptrace(PTRACE_GETREGS, pid, 0, &regs) || regs.cs != ARCH_CODE_SEGMENT ||
           (regs.orig_rax == SYS_arch_prctl && regs.rdi == ARCH_SET_FS);
}
