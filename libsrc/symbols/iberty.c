/*
 * A short symbol can refer to its own parts so that it expands for ever, with or without output.
 * These demanglers keep their state on the stack, so it is safe to jump out of them.
 */
#include "symbols/iberty.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* Of the thread's own CPU time. A real symbol takes a thousandth of it. */
static const struct itimerspec time_limit = {.it_value.tv_nsec = 50000000};

static _Thread_local sigjmp_buf *volatile way_out;

struct output {
    char *text;
    size_t length;
};

static void give_up(int signal __attribute__((unused)))
{
    if (way_out)
        siglongjmp(*way_out, 1);
}

static void append(const char *piece, size_t length, void *context)
{
    struct output *output = context;

    if (length >= IBERTY_TEXT_SIZE - output->length)
        siglongjmp(*way_out, 1);
    *(char *)mempcpy(output->text + output->length, piece, length) = '\0';
    output->length += length;
}

static bool try_schemes(const char *symbol, bool parameters, char *text)
{
    struct output rust = {text, 0}, cxx = {text, 0};

    /* Rust first: its legacy symbols are valid C++ too. */
    if (rust_demangle_callback(symbol, 0, append, &rust))
        return rust.length;
    return cplus_demangle_v3_callback(symbol, parameters ? DMGL_PARAMS : 0, append, &cxx) &&
           cxx.length;
}

static bool try_with_way_out(const char *symbol, bool parameters, char *text)
{
    sigjmp_buf here;
    volatile bool done = false;

    if (!sigsetjmp(here, 0)) {
        way_out = &here;
        done = try_schemes(symbol, parameters, text);
    }
    way_out = NULL;
    return done;
}

bool iberty_demangle(const char *symbol, bool parameters, char text[IBERTY_TEXT_SIZE])
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM, ._sigev_un._tid = gettid()};
    sigset_t alarm, before;
    timer_t timer;

    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_RESTART}, NULL);
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
        return false;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGVTALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, &before);
    timer_settime(timer, 0, &time_limit, NULL);
    bool done = try_with_way_out(symbol, parameters, text);

    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return done;
}
