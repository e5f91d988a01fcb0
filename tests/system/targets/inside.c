/* What is hard for a library that records inside the process. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "scenario.h"

#define REQUIRE(condition) ((condition) ? (void)0 : _exit(91))

FRAME static void keep(size_t size)
{
    USE(malloc(size));
}

/* Stacks that differ only far from the allocation, with every frame in the same place. */

FRAME static void below(int depth)
{
    depth ? below(depth - 1) : keep(1);
}

FRAME static void from_left(void)
{
    below(30);
}

FRAME static void from_right(void)
{
    below(30);
}

/* Its gap still holds the return addresses of the last walk. */
FRAME static void stretch(size_t gap)
{
    USE(alloca(gap));
    below(3);
}

FRAME static void padded(size_t gap)
{
    volatile char padding[1];

    USE(padding);
    stretch(gap);
}

FRAME static void look_alikes(void)
{
    for (int i = 0; i < 3000; i++)
        (i % 3 ? from_left : from_right)();
    for (size_t gap = 16; gap <= 256; gap += 16) {
        for (size_t other = 16; other <= 256; other += 16) {
            padded(gap);
            stretch(other);
        }
    }
}

/* Each path is a stack of its own, and all end at one call with one stack pointer. */

static void fork_in_path(unsigned path, int turns);

FRAME static void turn_left(unsigned path, int turns)
{
    fork_in_path(path, turns);
}

FRAME static void turn_right(unsigned path, int turns)
{
    fork_in_path(path, turns);
}

static size_t block_size;

FRAME static void fork_in_path(unsigned path, int turns)
{
    if (turns)
        (path & 1 ? turn_right : turn_left)(path >> 1, turns - 1);
    else
        keep(block_size);
}

/* A few paths in turn, then each of more than can be numbered, and then all in a muddle. */
FRAME static void *walk_maze(void *unused)
{
    for (unsigned i = 0; i < 3 << 15; i++) {
        unsigned path = (i < 1 << 15 ? i % 8 : i < 2 << 15 ? i / 16 : i * 1237) % 2048;

        block_size = 1 + path;
        fork_in_path(path, 11);
    }
    return unused;
}

/* The second thread has the first one's ring, and perhaps its stack. */
FRAME static void maze(void)
{
    pthread_t thread;

    for (int i = 0; i < 2; i++)
        REQUIRE(!pthread_create(&thread, NULL, walk_maze, NULL) && !pthread_join(thread, NULL));
}

/* More threads at once than there are rings, on the smallest stacks. */

static pthread_barrier_t everyone;

FRAME static void *crowd_member(void *unused)
{
    for (int i = 0; i < 101; i++)
        keep(7);
    pthread_barrier_wait(&everyone);
    for (int i = 0; i < 101; i++)
        keep(7);
    return unused;
}

FRAME static void crowd(void)
{
    static pthread_t threads[307];
    pthread_attr_t small;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 16384);
    pthread_attr_setguardsize(&small, 4096);
    pthread_barrier_init(&everyone, NULL, 308);
    for (int i = 0; i < 307; i++)
        REQUIRE(!pthread_create(&threads[i], &small, crowd_member, NULL));
    pthread_barrier_wait(&everyone);
    for (int i = 0; i < 307; i++)
        pthread_join(threads[i], NULL);
}

/* A handler that maps memory, wherever in a hook it comes. */

static volatile int signals;

FRAME static void maps_a_page(int signal)
{
    int saved = errno;

    USE(signal);
    if (signals < 211 && ++signals)
        USE(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    errno = saved;
}

FRAME static void hail(void)
{
    signal(SIGALRM, maps_a_page);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (errno = EDOM; signals < 211; REQUIRE(errno == EDOM))
        free(realloc(malloc(40), 80));
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

FRAME static void closes_everything(void)
{
    REQUIRE(dup(0) == 3);
    syscall(SYS_close_range, 3, ~0U, 0);
    keep(1013);
}

/* The library has a socket only for a moment, and a filter like this would kill it for that. */
FRAME static void sandboxed(void)
{
    struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 1, 0),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_shmget, 0, 1),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    int status;

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){5, filter}));
    if (!fork())
        _exit(execl("/bin/true", "true", NULL));
    REQUIRE(wait(&status) > 0 && !status);
    REQUIRE(!system("true"));
    keep(1019);
}

#define ALLOW(call)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* Allows only what the program itself needs. */
FRAME static void locked_down(void)
{
    struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                   ALLOW(SYS_read),
                                   ALLOW(SYS_write),
                                   ALLOW(SYS_brk),
                                   ALLOW(SYS_mmap),
                                   ALLOW(SYS_munmap),
                                   ALLOW(SYS_getrandom),
                                   ALLOW(SYS_exit_group),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};

    keep(1103);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                   &(struct sock_fprog){sizeof(filter) / sizeof(*filter), filter}));
    for (int i = 0; i < 100000; i++)
        free(malloc(100));
}

FRAME static void forbids_the_counter(void)
{
    keep(1103);
    REQUIRE(!prctl(PR_SET_TSC, PR_TSC_SIGSEGV));
    keep(1109);
}

FRAME static void scribbles(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096], *start, *end;

    keep(1021);
    while (fgets(line, sizeof(line), maps))
        if (strstr(line, "memfd:memscope") && sscanf(line, "%p-%p", &start, &end) == 2)
            for (size_t i = 0; i < (size_t)(end - start) && i < 4 << 20; i++)
                start[i] = rand();
    for (int i = 0; i < 100000; i++)
        free(malloc(1031));
}

FRAME static void second_libc(void)
{
    void *(*other_malloc)(size_t) = dlsym(dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW), "malloc");

    USE(other_malloc(1033));
}

/* Each of these goes round the loader's usual search. */
FRAME static void round_about(void)
{
    void *(*by_handle)(size_t) = dlsym(dlopen("libc.so.6", RTLD_NOW), "malloc");
    void *(*by_alias)(size_t) = dlsym(RTLD_DEFAULT, "__libc_malloc");

    REQUIRE(!dlsym(RTLD_DEFAULT, "mallocx") && !dlsym(RTLD_DEFAULT, "_Znwm"));
    USE(by_handle(1039));
    USE(by_alias(1049));

    void *(*loaded_late)(size_t) = dlsym(dlopen("libmimalloc.so", RTLD_NOW), "mi_malloc");

    USE(loaded_late(1051));
    USE(dlopen(getenv("PLUGIN"), RTLD_LAZY | RTLD_DEEPBIND));
}

FRAME static void loads_plugin(void)
{
    keep(1061);
    USE(dlopen(getenv("PLUGIN"), RTLD_NOW));
}

/* More than the rings hold. */
FRAME static void busy(void)
{
    for (int i = 0; i < 300007; i++)
        free(malloc(24));
}

FRAME static void busy_twice(void)
{
    busy();
    checkpoint("between\n");
    keep(1063);
}

/* For a stopped memscope. Waiting for it each time would take many minutes. */

FRAME static void resizes(void)
{
    void *block = NULL;

    /* From one place, so that no unwind rules are needed once memscope is stopped. */
    for (volatile int i = 0; i < 300007; i++) {
        if (i == 100)
            checkpoint("joined\n");
        block = realloc(block, 16 + i % 8);
    }
}

FRAME static void forks(void)
{
    char *argv[] = {"true", NULL};

    keep(1);
    checkpoint("joined\n");
    for (int i = 0; i < 101; i++) {
        if (!fork())
            _exit(execv("/bin/true", argv));
        REQUIRE(wait(NULL) > 0);
        REQUIRE(!posix_spawn(&(pid_t){0}, "/bin/true", NULL, NULL, argv, environ) &&
                wait(NULL) > 0);
    }
}

/* Forks while another thread's dlopen has the library look over the modules, under the loader's
 * lock. */

static volatile int is_surveying;

static void *loads(void *unused)
{
    USE(dlopen(getenv("PLUGIN"), RTLD_NOW));
    return unused;
}

static void linger(int signal, siginfo_t *info, void *context)
{
    USE(signal);
    USE(context);
    is_surveying = 1;
    usleep(200000);
    mprotect((void *)((uintptr_t)info->si_addr & -getpagesize()), 1, PROT_READ);
}

static int stop_at_first(struct dl_phdr_info *info, size_t size, void *context)
{
    return info || size || context;
}

FRAME static void forks_in_dlopen(void)
{
    Dl_info module;
    pthread_t loader;
    int status;

    /* The survey is the first to read this module's headers. The fault keeps it there for a while.
     */
    REQUIRE(dladdr(dlsym(dlopen("libm.so.6", RTLD_NOW), "nan"), &module));
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = linger, .sa_flags = SA_SIGINFO}, NULL);
    mprotect(module.dli_fbase, 1, PROT_NONE);
    pthread_create(&loader, NULL, loads, NULL);
    while (!is_surveying)
        usleep(1000);
    if (!fork()) {
        alarm(10);
        _exit(!dl_iterate_phdr(stop_at_first, NULL));
    }
    REQUIRE(wait(&status) > 0 && !status);
    pthread_join(loader, NULL);
}

static void go_on_in_a_child(void)
{
    int status;

    if (fork())
        _exit(wait(&status) < 0 || status);
}

FRAME static void daemonizes(void)
{
    go_on_in_a_child();
    REQUIRE(setsid() > 0 && !setuid(65534));
    go_on_in_a_child();
    keep(1109);
}

static long kilobytes(const char *format)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long value = -1;

    while (fgets(line, sizeof(line), status))
        sscanf(line, format, &value);
    fclose(status);
    return value;
}

FRAME static void locks_memory(void)
{
    static char untouched[1 << 20];
    unsigned char is_resident;

    REQUIRE(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){1 << 20, 8 << 20}));
    REQUIRE(mlockall(MCL_CURRENT) && errno == ENOMEM && !kilobytes("VmLck: %ld"));
    REQUIRE(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20}));
    REQUIRE(!mlockall(MCL_CURRENT | MCL_FUTURE));
    REQUIRE(!mincore((void *)((uintptr_t)&untouched[1 << 19] & -getpagesize()), 1, &is_resident));
    REQUIRE(is_resident & 1 && kilobytes("VmLck: %ld") > 1024 && kilobytes("VmRSS: %ld") < 16384);
    keep(1117);
}

FRAME static void locks_future(void)
{
    REQUIRE(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){4 << 20, 4 << 20}));
    REQUIRE(!mlockall(MCL_FUTURE));
    checkpoint("locked\n");
    keep(1123);
    checkpoint("kept\n");
    keep(1);
    REQUIRE(kilobytes("VmLck: %ld") < 4096 && kilobytes("VmHWM: %ld") < 16384);
}

FRAME static void killed(void)
{
    keep(1069);
    raise(SIGKILL);
}

FRAME static void begins(void)
{
    keep(1087);
}

FRAME static void ends(void)
{
    keep(1091);
}

FRAME static void phases(void)
{
    keep(1);
    begins();
    ends();
}

SCENARIOS(SCENARIO(look_alikes), SCENARIO(crowd), SCENARIO(hail), SCENARIO(closes_everything),
          SCENARIO(sandboxed), SCENARIO(scribbles), SCENARIO(second_libc), SCENARIO(round_about),
          SCENARIO(loads_plugin), SCENARIO(busy), SCENARIO(busy_twice), SCENARIO(killed),
          SCENARIO(phases), SCENARIO(locks_memory), SCENARIO(locks_future), SCENARIO(maze),
          SCENARIO(daemonizes), SCENARIO(forks_in_dlopen), SCENARIO(resizes), SCENARIO(forks),
          SCENARIO(locked_down), SCENARIO(forbids_the_counter))
