/*
 * Does what each line of its input says, and answers with a number:
 *
 *   pairs DEPTH THREADS MS   nanoseconds of wall time for each malloc and free, over all threads
 *   varied DEPTH THREADS MS  the same, from one of 256 stacks that is chosen anew for each
 *   files MS                 nanoseconds for each open and close
 *   hold COUNT               keeps that many more blocks, in 4,096 stacks
 *   descriptors COUNT        opens that many files and eventfds, and closes every third
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <time.h>

#include "../../system/targets/scenario.h"

enum {
    BATCH = 1024, /* calls between two looks at the clock */
    MAX_THREADS = 64,
    VARIED_FRAMES = 8,
    OUTER_FRAMES = 3, /* the worker and the two that start a thread */
};

static long depth, done, is_varied;
static double deadline;

static double now(void)
{
    struct timespec t;

    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}

static FRAME void by_path(int frames, unsigned path, size_t size)
{
    if (!frames) {
        void *block = malloc(size);

        USE(block);
        free(block);
    } else if (path & 1) {
        by_path(frames - 1, path >> 1, size);
        USE(1);
    } else {
        by_path(frames - 1, path >> 1, size);
        USE(0);
    }
}

static FRAME void churn(long frames)
{
    long count = 0;

    if (frames > 1) {
        churn(frames - 1);
        return;
    }
    for (; now() < deadline; count += BATCH) {
        for (unsigned i = 0; is_varied && i < BATCH; i++)
            by_path(VARIED_FRAMES, i * 2654435761U >> 24, 16 + (i & 255));
        for (int i = 0; !is_varied && i < BATCH; i++) {
            void *block = malloc(16 + (i & 255));

            USE(block);
            free(block);
        }
    }
    __atomic_add_fetch(&done, count, __ATOMIC_RELAXED);
}

static FRAME void *worker(void *unused)
{
    churn(depth - OUTER_FRAMES - (is_varied ? VARIED_FRAMES + 1 : 0));
    return unused;
}

static double pairs(long threads, long ms)
{
    pthread_t ids[MAX_THREADS];
    double start = now();

    done = 0;
    deadline = start + ms * 1e6;
    for (long i = 0; i < threads; i++)
        pthread_create(&ids[i], NULL, worker, NULL);
    for (long i = 0; i < threads; i++)
        pthread_join(ids[i], NULL);
    return (now() - start) / done;
}

static FRAME double files(long ms)
{
    double start = now();
    long count = 0;

    for (; now() < start + ms * 1e6; count += BATCH)
        for (int i = 0; i < BATCH; i++)
            close(open("/dev/null", O_RDONLY));
    return (now() - start) / count;
}

static FRAME void hold(int levels, long count)
{
    if (!levels) {
        while (count--)
            USE(malloc(32));
        return;
    }
    hold(levels - 1, count / 2);
    hold(levels - 1, count - count / 2);
}

static FRAME void descriptors(long count)
{
    for (long i = 0; i < count; i++) {
        int file = open("/dev/null", O_RDONLY), event = eventfd(0, 0);

        if (i % 3 == 0) {
            close(file);
            close(event);
        }
    }
}

int main(void)
{
    char line[100];
    long a, b;

    while (fgets(line, sizeof(line), stdin)) {
        double answer = 0;

        is_varied = !strncmp(line, "varied", 6);
        if (sscanf(line, "%*s %ld %ld %ld", &depth, &a, &b) == 3 && a <= MAX_THREADS)
            answer = pairs(a, b);
        else if (sscanf(line, "files %ld", &a) == 1)
            answer = files(a);
        else if (sscanf(line, "hold %ld", &a) == 1)
            hold(12, a);
        else if (sscanf(line, "descriptors %ld", &a) == 1)
            descriptors(a);
        else
            return 2;
        printf("= %.3f\n", answer);
        fflush(stdout);
    }
    return 0;
}
