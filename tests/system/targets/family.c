/* Processes that fork, exec, lose their main thread, or filter their system calls. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "scenario.h"

FRAME void leaf(size_t size)
{
    USE(malloc(size));
}

FRAME void plain(void)
{
    leaf(2003);
}

static void become(const char *scenario)
{
    execl("/proc/thread-self/exe", "family", scenario, (char *)NULL);
    _exit(91);
}

static void in_children(int count, void (*work)(void))
{
    for (int i = 0; i < count; i++) {
        if (fork() == 0) {
            work();
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

static void *inherited;

FRAME void grandchild(void)
{
    leaf(2027);
}

FRAME void child(void)
{
    free(inherited);
    leaf(2029);
    in_children(2, grandchild);
}

FRAME void forks(void)
{
    inherited = malloc(2039);
    in_children(3, child);
}

FRAME void execs(void)
{
    leaf(1000003);
    become("plain");
}

static void *exec_from_thread(void *unused)
{
    become("plain");
    return unused;
}

FRAME void thread_execs(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, exec_from_thread, NULL);
    pthread_join(thread, NULL);
}

static pthread_t leader;

FRAME void *survivor(void *unused)
{
    pthread_join(leader, NULL);
    checkpoint("alone\n");
    leaf(2063);
    checkpoint("done\n");
    exit(unused != NULL);
}

FRAME void leader_exits(void)
{
    pthread_t thread;

    leader = pthread_self();
    pthread_create(&thread, NULL, survivor, NULL);
    pthread_exit(NULL);
}

/* Kills for any call that is newer than the program, as a container's allow-list does. */
FRAME void filtered(void)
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
    leaf(2069);
}

FRAME void late_allocator(void)
{
    void *(*allocate)(size_t) = dlsym(dlopen("libmimalloc.so", RTLD_NOW), "mi_malloc");

    checkpoint("loaded\n");
    USE(allocate(2081));
}

/* The grandchild leaves its pid in a file, and goes on allocating. */
static void leave_daemon(void)
{
    pid_t daemon = fork();

    for (; daemon == 0; usleep(10000))
        free(malloc(100));
    dprintf(creat("daemon", 0644), "%d", daemon);
}

FRAME void daemonizes(void)
{
    in_children(1, leave_daemon);
    leaf(2087);
}

SCENARIOS(SCENARIO(plain), SCENARIO(forks), SCENARIO(execs), SCENARIO(thread_execs),
          SCENARIO(leader_exits), SCENARIO(filtered), SCENARIO(late_allocator),
          SCENARIO(daemonizes))
