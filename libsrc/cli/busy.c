#include "cli/busy.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"
#include "cli/messages.h"
#include "cli/signals.h"

static const uint64_t quiet_ns = NS_PER_SECOND, redraw_ns = 200 * NS_PER_MS;

struct busy {
    struct progress progress; /* first, so that step() can find the rest */
    FILE *out;
    int earlier_signals;
    const char *_Atomic what;
    atomic_size_t done, total;

    pthread_t thread;
    sem_t ended;
    bool has_thread;
};

static bool step(struct progress *self, const char *what, size_t done, size_t total)
{
    struct busy *busy = (struct busy *)self;

    atomic_store_explicit(&busy->what, what, memory_order_relaxed);
    atomic_store_explicit(&busy->done, done, memory_order_relaxed);
    atomic_store_explicit(&busy->total, total, memory_order_relaxed);
    return signals_seen() == busy->earlier_signals;
}

/* Returns false if the work ended first. */
static bool sleep_until(struct busy *busy, uint64_t ns)
{
    struct timespec time = timespec_of(ns);

    return TEMP_FAILURE_RETRY(sem_clockwait(&busy->ended, CLOCK_MONOTONIC, &time)) != 0;
}

static int draw(struct busy *busy, uint64_t elapsed_ns, int width)
{
    size_t done = busy->done, total = busy->total;
    unsigned seconds = elapsed_ns / NS_PER_SECOND;
    char line[80];

    if (total && done <= total)
        snprintf(line, sizeof(line), "%s... %zu%%, %u s", busy->what, 100 * done / total, seconds);
    else
        snprintf(line, sizeof(line), "%s... %u s", busy->what, seconds);
    return fprintf(busy->out, "\r%-*s", width, line) - 1;
}

static void *show(void *argument)
{
    struct busy *busy = argument;
    uint64_t start = monotonic_ns();
    int width = 0;

    if (!sleep_until(busy, start + quiet_ns))
        return NULL;
    if (!isatty(fileno(busy->out))) {
        say(busy->out, "%s...", busy->what);
        return NULL;
    }
    do
        width = draw(busy, monotonic_ns() - start, width);
    while (sleep_until(busy, monotonic_ns() + redraw_ns));
    fprintf(busy->out, "\r%*s\r", width, "");
    return NULL;
}

struct busy *busy_begin(FILE *out, const char *what)
{
    struct busy *busy = xcalloc(1, sizeof(*busy));

    busy->progress.step = step;
    busy->out = out;
    busy->earlier_signals = signals_seen();
    busy->what = what;
    sem_init(&busy->ended, 0, 0);
    busy->has_thread = thread_start(&busy->thread, show, busy) == 0;
    return busy;
}

struct progress *busy_progress(struct busy *busy)
{
    return &busy->progress;
}

void busy_end(struct busy **pointer)
{
    struct busy *busy = TAKE(*pointer);

    if (!busy)
        return;
    sem_post(&busy->ended);
    if (busy->has_thread)
        pthread_join(busy->thread, NULL);
    sem_destroy(&busy->ended);
    free(busy);
}
