/* Loads that notice if they are harmed. Those with no end of their own end at a byte of input. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "scenario.h"

static bool ending;

static FRAME void leak(void)
{
    for (int i = 0; i < 1009; i++)
        USE(malloc(64));
}

static FRAME void *one_round(void *unused)
{
    for (int size = 1; size < 200; size++) {
        unsigned char *block = memset(malloc(size), size, size);

        block = realloc(block, size * 2);
        if (block[size - 1] != size)
            abort();
        free(block);
    }
    munmap(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8192);
    return unused;
}

static void *without_rest(void *unused)
{
    /* Only this thread: on two cores, the tool would otherwise wait for its turn. */
    setpriority(PRIO_PROCESS, 0, 10);
    while (!__atomic_load_n(&ending, __ATOMIC_RELAXED))
        one_round(NULL);
    return unused;
}

/* Threads and libraries come and go, as in a server that runs for weeks. */
static void *like_a_service(void *unused)
{
    for (int i = 0; !__atomic_load_n(&ending, __ATOMIC_RELAXED); i++) {
        pthread_t thread;

        pthread_create(&thread, NULL, one_round, NULL);
        pthread_join(thread, NULL);
        if (i % 20 == 0)
            dlclose(dlopen("libm.so.6", RTLD_NOW));
        usleep(50000);
    }
    return unused;
}

static void until_told(void *(*work)(void *))
{
    pthread_t threads[2];

    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    checkpoint("working\n");
    __atomic_store_n(&ending, true, __ATOMIC_RELAXED);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static FRAME void busy(void)
{
    leak();
    until_told(without_rest);
}

static FRAME void service(void)
{
    until_told(like_a_service);
}

static FRAME void burst(void)
{
    for (int i = 0; i < 101; i++)
        one_round(NULL);
    leak();
}

/* Leaks once for each byte in the FIFO "requests", and says so in "replies". */
static FRAME void serve(void)
{
    int requests = open("requests", O_RDWR), replies = open("replies", O_RDWR);
    char byte;

    while (read(requests, &byte, 1) == 1) {
        leak();
        if (write(replies, "\n", 1) < 0)
            abort();
    }
}

SCENARIOS(SCENARIO(leak), SCENARIO(busy), SCENARIO(service), SCENARIO(burst), SCENARIO(serve))
