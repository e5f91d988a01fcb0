#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    HURRIED_NICENESS = -10
};

int thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);

    int error = pthread_create(thread, NULL, run, context);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return error ? -1 : 0;
}

void thread_hurry(void)
{
    setpriority(PRIO_PROCESS, gettid(), HURRIED_NICENESS);
}

void thread_run_first(void)
{
    struct rlimit burst;

    /* A desktop may limit a real-time thread's bursts, and kill the process for a longer one. */
    if (getrlimit(RLIMIT_RTTIME, &burst) || burst.rlim_cur != RLIM_INFINITY ||
        pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1}))
        thread_hurry();
}

void unlock_pointer(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

void wake_up(int fd)
{
    eventfd_write(fd, 1);
}

void wake_clear(int fd)
{
    eventfd_read(fd, &(eventfd_t){0});
}
