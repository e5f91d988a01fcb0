/* Our own threads: starting them, locking, and waking them. */
#pragma once

#include <pthread.h>

#include "base/memory.h"

/* Starts a thread that takes no signals. Gives 0, or -1 with errno. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* Lets the calling thread keep up with a target that has more threads than there are CPUs. */
void thread_hurry(void);

/* For one that does little, and cannot wait for a time slice to end. Falls back on the above. */
void thread_run_first(void);

void unlock_pointer(pthread_mutex_t **mutex);

/* Holds the mutex to the end of the scope. */
#define LOCKED(mutex)                                                                              \
    pthread_mutex_t *locked_ CLEANUP(unlock_pointer) __attribute__((unused)) =                     \
        (pthread_mutex_lock(mutex), (mutex))

/* Make an eventfd readable, for a thread that polls it, and take that back. */
void wake_up(int fd);
void wake_clear(int fd);
