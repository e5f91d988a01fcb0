/* A process cannot read its own seccomp filter, so the library's calls are tried in a child. */
#include <errno.h>
#include <linux/seccomp.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "preload/preload.h"
#include "process/procfs.h"

/* Those by which it joins. The arguments are ones that leave nothing behind. */
static const struct {
    const char *name;
    long number, arguments[3];
} calls[] = {
    {"shmget", SYS_shmget, {IPC_PRIVATE, 0, 0600}},
    {"shmat", SYS_shmat, {-1}},
    {"shmctl", SYS_shmctl, {-1, IPC_RMID}},
    {"socket", SYS_socket, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK}},
    {"connect", SYS_connect, {-1}},
    {"sendmsg", SYS_sendmsg, {-1, 0, MSG_NOSIGNAL}},
    {"recvmsg", SYS_recvmsg, {-1, 0, MSG_CMSG_CLOEXEC}},
    {"sendto", SYS_sendto, {-1}},
    {"getsockopt", SYS_getsockopt, {-1, SOL_SOCKET, SO_PEERCRED}},
};

static _Noreturn void try_calls(const char *volatile *under_way)
{
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); /* SIGSYS would leave a core file */
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
        const long *arguments = calls[i].arguments;

        *under_way = calls[i].name;
        syscall(calls[i].number, arguments[0], arguments[1], arguments[2], 0L, 0L, 0L);
    }
    *under_way = NULL;
    _exit(0);
}

int preload_check_seccomp(struct error *err)
{
    if (proc_status(getpid(), "Seccomp") != SECCOMP_MODE_FILTER)
        return 0;

    const char **under_way =
        mmap(NULL, sizeof(*under_way), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (under_way == MAP_FAILED)
        return 0;
    pid_t child = fork();

    if (child == 0)
        try_calls(under_way);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));

    const char *fatal = *under_way;

    munmap((void *)under_way, sizeof(*under_way));
    return fatal
               ? fail(err, "memscope's seccomp filter kills for %s, which the library calls", fatal)
               : 0;
}
