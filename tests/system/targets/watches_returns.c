/* Installs a seccomp filter while it is traced, and dies if its allocator has a return probe. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "scenario.h"

extern char __executable_start[], etext[];

FRAME void *je_malloc(size_t size)
{
    static char heap[1 << 16];
    static size_t used;
    char *caller = __builtin_return_address(0);

    if (caller < __executable_start || caller >= etext)
        _exit(93);
    used += size;
    return heap + used - size;
}

FRAME void je_free(void *block)
{
    USE(block);
}

FRAME void by_own_allocator(void)
{
    USE(je_malloc(2081));
}

/* glibc's calloc ends in a jump to memset, and its realloc of NULL in one to malloc. */
FRAME void by_libc(void)
{
    void *volatile nothing = NULL;
    void *aligned;

    USE(malloc(2083));
    USE(calloc(3, 2087));
    USE(realloc(nothing, 2089));
    USE(posix_memalign(&aligned, 64, 2099));
}

FRAME void filtered_later(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SYS_rseq, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}))
        _exit(92);
    by_own_allocator();
    by_libc();
}

SCENARIOS(SCENARIO(filtered_later))
