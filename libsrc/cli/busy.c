#include "cli/busy.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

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
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool has_thread, is_over;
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

    pthread_mutex_lock(&busy->lock);
    while (!busy->is_over &&
           pthread_cond_clockwait(&busy->ended, &busy->lock, CLOCK_MONOTONIC, &time) == 0)
        continue;
    bool going = !busy->is_over;

    pthread_mutex_unlock(&busy->lock);
    return going;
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
    sigset_t all, before;

    busy->progress.step = step;
    busy->out = out;
    busy->earlier_signals = signals_seen();
    busy->what = what;
    pthread_mutex_init(&busy->lock, NULL);
    pthread_cond_init(&busy->ended, NULL);
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    busy->has_thread = pthread_create(&busy->thread, NULL, show, busy) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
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
    pthread_mutex_lock(&busy->lock);
    busy->is_over = true;
    pthread_cond_signal(&busy->ended);
    pthread_mutex_unlock(&busy->lock);
    if (busy->has_thread)
        pthread_join(busy->thread, NULL);
    pthread_cond_destroy(&busy->ended);
    pthread_mutex_destroy(&busy->lock);
    free(busy);
}
