/* Loads for sampling, with known totals. */
#include "scenario.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/time.h>
#include <sys/wait.h>

FRAME static void keep(int count, size_t size)
{
    while (count--)
        USE(malloc(size));
}

FRAME static void early(void)
{
    keep(1, 4093);
}

__attribute__((constructor)) FRAME static void before_main(void)
{
    early();
}

FRAME static void small(void)
{
    keep(1000000, 24);
}

FRAME static void middling(void)
{
    for (int i = 0; i < 6000; i++)
        USE(calloc(1000, 4));
}

FRAME static void fleeting(void)
{
    for (int i = 0; i < 500000; i++)
        free(malloc(48));
}

FRAME static void *brief_thread(void *unused)
{
    keep(1, 3000);
    return unused;
}

static void in_threads(int count, void *(*work)(void *))
{
    pthread_t threads[8];

    for (intptr_t i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* 24,000,000 bytes in each of four ways. */
FRAME static void mixture(void)
{
    small();
    middling();
    fleeting();
    for (int i = 0; i < 1000; i++)
        in_threads(8, brief_thread);
}

static void *slots[64];

FRAME static void *pass_around(void *seed)
{
    uint64_t state = (uintptr_t)seed + 1;

    for (int i = 0; i < 2000; i++) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        void *block = __atomic_exchange_n(&slots[state >> 58], NULL, __ATOMIC_ACQ_REL);

        block = realloc(block, 1100 + (state >> 40) % 4000);
        free(__atomic_exchange_n(&slots[state >> 30 & 63], block, __ATOMIC_ACQ_REL));
        keep(1, 1103);
    }
    return NULL;
}

/* An address that one thread's realloc gives up goes straight to another thread. */
FRAME static void handoff(void)
{
#ifdef M_ARENA_MAX
    mallopt(M_ARENA_MAX, 1);
#endif
    in_threads(8, pass_around);
    for (int i = 0; i < 64; i++)
        free(slots[i]);
}

static void on_tick(int signal)
{
    USE(signal);
}

static volatile int is_over;

static void *churn(void *unused)
{
    while (!is_over)
        free(realloc(malloc(2000), 9000));
    return unused;
}

/* Forks while another thread is in the allocator, under a hail of signals. */
FRAME static void forks(void)
{
    pthread_t other;
    int status;

    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    pthread_create(&other, NULL, churn, NULL);
    for (int i = 0; i < 31; i++) {
        if (fork() == 0) {
            keep(100, 2000);
            _exit(0);
        }
        if (wait(&status) < 0 || status)
            _exit(91);
    }
    is_over = 1;
    pthread_join(other, NULL);
    keep(1, 1049);
}

FRAME static void rounds(void)
{
    for (int i = 0; i < 2; i++) {
        keep(101, 1051);
        checkpoint(i ? "second\n" : "first\n");
    }
}

/* A C program whose plugin brings the C++ runtime. */
FRAME static void plugin(void)
{
    void *(*new)(size_t) = dlsym(dlopen("libstdc++.so.6", RTLD_NOW), "_Znam");

    USE(new (1061));
}

FRAME static void few(void)
{
    keep(101, 1051);
    free(realloc(calloc(10, 10), 5000));
}

FRAME static void hard_places(void)
{
    handoff();
    forks();
    plugin();
}

SCENARIOS(SCENARIO(mixture), SCENARIO(hard_places), SCENARIO(rounds), SCENARIO(few))
