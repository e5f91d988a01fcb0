/*
 * linked_heap COUNT: holds a list of that many blocks, of 144 bytes with their headers. For each
 * line of its input it prints the longest time for which it has been stopped since the last.
 */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "../../system/targets/scenario.h"

struct item {
    struct item *next;
    long values[16];
};

struct item *items;
static _Atomic double longest;

static void *watch_the_clock(void *unused)
{
    for (double last = 0;; usleep(1000)) {
        struct timespec time;

        clock_gettime(CLOCK_MONOTONIC, &time);

        double now = (double)time.tv_sec + (double)time.tv_nsec / 1e9;

        if (last != 0 && now - last > longest)
            longest = now - last;
        last = now;
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    for (long count = argc > 1 ? atol(argv[1]) : 0; count; count--) {
        struct item *item = malloc(sizeof(*item));

        *item = (struct item){.next = items};
        items = item;
    }
    pthread_create(&thread, NULL, watch_the_clock, NULL);
    do {
        usleep(20000);
        dprintf(1, "%f\n", longest);
        longest = 0;
    } while (getchar() != EOF);
    return 0;
}
