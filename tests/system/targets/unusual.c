/* Programs that do what is rare but lawful, and that a profiler could harm or miscount. */
#include "scenario.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#define MIB (1UL << 20)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define MAP(bytes, flags)                                                                          \
    mmap(NULL, bytes, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0)

static volatile int signals;

FRAME void leaf(void)
{
    USE(malloc(1009));
}

FRAME void keeps_a_mapping(int signal)
{
    if (signals < 53)
        USE(MAP(MIB, 0));
    signals += signal != 0;
}

static void allocate_under_signals(int flags)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = keeps_a_mapping, .sa_flags = flags}, NULL);
    ualarm(2000, 2000);
    while (signals < 53) {
        munmap(MAP(MIB, MAP_POPULATE), MIB);
        for (int i = 0; i < 100; i++)
            free(calloc(1, 100000));
    }
    ualarm(0, 0);
}

FRAME void handler_maps(void)
{
    allocate_under_signals(0);
}

FRAME void handler_maps_on_a_higher_stack(void)
{
    char above[65536];

    sigaltstack(&(stack_t){.ss_sp = above, .ss_size = sizeof(above)}, NULL);
    allocate_under_signals(SA_ONSTACK);
}

FRAME void by_syscall(void)
{
    long flags = MAP_PRIVATE | MAP_ANONYMOUS;

    memset((void *)syscall(SYS_mmap, 0, 64 * MIB, READ_WRITE, flags, -1, 0), 1, 64 * MIB);
    syscall(SYS_munmap, MAP(8 * MIB, 0), 8 * MIB);
}

FRAME void by_sbrk(void)
{
    USE(sbrk(5003));
    USE(sbrk(-1000));
}

FRAME void by_shmat(void)
{
    int id = shmget(IPC_PRIVATE, 3 * MIB, 0600);

    USE(shmat(id, NULL, 0));
    shmdt(shmat(id, NULL, 0));
    shmctl(id, IPC_RMID, NULL);
}

FRAME void raw_memory(void)
{
    by_syscall();
    by_sbrk();
    by_shmat();
    USE(malloc(10 * MIB));
}

static void *nothing(void *argument)
{
    return argument;
}

FRAME void detached_threads(void)
{
    for (int i = 0; i < 7; i++) {
        pthread_t thread;

        pthread_create(&thread, NULL, nothing, NULL);
        pthread_detach(thread);
    }
    /* The kernel counts a task's links, which include one for each thread. */
    for (struct stat tasks; stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3;)
        usleep(1000);
}

extern char etext[], _init[];
#define TEXT ((char *)((uintptr_t)_init & ~4095UL))
#define TEXT_SIZE ((etext - TEXT + 4095) & ~4095UL)

FRAME void moves_its_code(void)
{
    char *copy = memcpy(MAP(TEXT_SIZE, 0), TEXT, TEXT_SIZE);

    mprotect(copy, TEXT_SIZE, PROT_READ | PROT_EXEC);
    mremap(copy, TEXT_SIZE, TEXT_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, TEXT);
    leaf();
}

/* Alone on its page, so that the program can replace it while it runs. */
__attribute__((section(".movable"), aligned(4096))) FRAME void *movable_get(size_t size)
{
    void *block = malloc(size);

    USE(block);
#ifdef __aarch64__
    __asm__ volatile("b 1f\n.skip 4096\n1:");
#else
    __asm__ volatile("jmp 1f\n.skip 4096, 0x90\n1:");
#endif
    return block;
}

/* As node does: fresh memory goes in first, and the code is copied back into it. */
FRAME void rewrites_its_code(void)
{
    char *copy = memcpy(MAP(4096, 0), movable_get, 4096);

    mmap(movable_get, 4096, READ_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(movable_get, copy, 4096);
    mprotect(movable_get, 4096, PROT_READ | PROT_EXEC);
    checkpoint("moved\n");
    USE(movable_get(1013));
}

#ifdef __GLIBC__
static ucontext_t fibre, scheduler;

FRAME void *pool_get(size_t size)
{
    static char pool[4096];
    static size_t used;

    swapcontext(&fibre, &scheduler);
    return pool + (used += size);
}

FRAME void in_fibre(void)
{
    USE(pool_get(1019));
    USE(pool_get(1021));
}

static void *resume_fibre(void *argument)
{
    swapcontext(&scheduler, &fibre);
    return argument;
}

/* The first call returns on another thread, and the second on this one, after another call. */
FRAME void fibre_migrates(void)
{
    static char stack[65536];
    pthread_t thread;

    getcontext(&fibre);
    fibre.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    fibre.uc_link = &scheduler;
    makecontext(&fibre, in_fibre, 0);
    resume_fibre(NULL);
    pthread_create(&thread, NULL, resume_fibre, NULL);
    pthread_join(thread, NULL);
    leaf();
    resume_fibre(NULL);
}

#else
#define fibre_migrates leaf /* musl has no makecontext */
#endif

FRAME void hog(void)
{
    USE(memset(malloc(20 * MIB), 1, 20 * MIB));
}

FRAME void killed(void)
{
    if (!fork())
        hog(), _exit(0);
    wait(NULL);
    leaf();
    raise(SIGKILL);
}

FRAME void parse(void)
{
    void *block = malloc(100 * MIB);

    USE(block);
    free(block);
}

FRAME void two_peaks(void)
{
    parse();
    USE(malloc(101 * MIB));
}

/* Holds 16 MiB throughout, while every block is replaced many times. */
FRAME void steady(void)
{
    static void *blocks[4096];

    for (long i = 0; i < 2000000; i++) {
        free(blocks[i % 4096]);
        blocks[i % 4096] = malloc(4096);
    }
}

FRAME void leaves_many_blocks(void)
{
    for (int child = 0; child < 11; child++) {
        if (!fork()) {
            for (int i = 0; i < 1009; i++)
                leaf();
            _exit(0);
        }
        wait(NULL);
        usleep(300000);
    }
}

SCENARIOS(SCENARIO(leaf), SCENARIO(handler_maps), SCENARIO(handler_maps_on_a_higher_stack),
          SCENARIO(raw_memory), SCENARIO(detached_threads), SCENARIO(moves_its_code),
          SCENARIO(rewrites_its_code), SCENARIO(fibre_migrates), SCENARIO(hog), SCENARIO(killed),
          SCENARIO(two_peaks), SCENARIO(steady), SCENARIO(leaves_many_blocks))
