/*
 * confined COMMAND...: runs it as a default container would, with no BPF, perf events or ptrace.
 * Its one capability is to reach files, since the tree may lie in a private home.
 */
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DENY(call)                                                                                 \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),                                               \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

int main(int argc, char **argv)
{
    struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), DENY(SYS_bpf),
                                   DENY(SYS_perf_event_open), DENY(SYS_ptrace),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

    for (int capability = 0; capability < 64; capability++)
        if (capability != CAP_DAC_OVERRIDE)
            prctl(PR_CAPBSET_DROP, capability);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (argc < 2 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                          &(struct sock_fprog){sizeof(filter) / sizeof(*filter), filter}))
        return 125;
    execvp(argv[1], argv + 1);
    return 127;
}
