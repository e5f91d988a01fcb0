/*
 * Has a thread that waits in a system call run a function for another. Only a tracee's own tracer
 * thread may use ptrace on it, and that thread spends its time in waitpid().
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* All zeros to begin. */
struct errand_box {
    struct errand *_Atomic waiting;
    atomic_bool is_closed;
};

/* Returns when `thread` has run the function; false if it has closed the box instead. */
bool errand_send(struct errand_box *box, pthread_t thread, void (*run)(void *), void *context);

/* For that thread, before each wait. From the first call on, an errand makes its waits fail. */
void errand_serve(struct errand_box *box);

/* For that thread, before it ends. */
void errand_close(struct errand_box *box);
