#include "base/errand.h"

#include <signal.h>
#include <unistd.h>

#define ERRAND_SIGNAL (SIGRTMIN + 1)

enum {
    POLL_US = 500
};

struct errand {
    void (*run)(void *);
    void *context;
    atomic_bool is_done;
};

static void interrupt(int signal __attribute__((unused)))
{
}

bool errand_send(struct errand_box *box, pthread_t thread, void (*run)(void *), void *context)
{
    struct errand errand = {.run = run, .context = context};
    bool is_posted = false;

    sigaction(ERRAND_SIGNAL, &(struct sigaction){.sa_handler = interrupt}, NULL);
    while (!errand.is_done && !box->is_closed) {
        is_posted = is_posted || atomic_compare_exchange_strong(&box->waiting,
                                                                &(struct errand *){NULL}, &errand);
        /* Again and again, since it may come just before the wait begins. */
        if (box->waiting == &errand)
            pthread_kill(thread, ERRAND_SIGNAL);
        usleep(POLL_US);
    }
    return errand.is_done;
}

void errand_serve(struct errand_box *box)
{
    struct errand *errand = atomic_exchange(&box->waiting, NULL);
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, ERRAND_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    if (errand) {
        errand->run(errand->context);
        errand->is_done = true;
    }
}

void errand_close(struct errand_box *box)
{
    box->is_closed = true;
}
