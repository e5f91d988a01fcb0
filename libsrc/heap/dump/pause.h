/*
 * Stops every thread of a process by ptrace, and lets them go whatever happens to memscope. No
 * signal is sent and none is lost, and a process that was stopped before stays stopped.
 *
 * The tracer is a thread that does nothing else. The kernel detaches its tracees when it ends, as
 * it does at the deadline, or when memscope is killed.
 */
#pragma once

#include "arch/thread_state.h"
#include "base/error.h"

typedef VEC(struct thread_state) thread_list;

struct pause_request {
    pid_t pid;
    uint64_t deadline_ns; /* by monotonic_ns() */
    /*
     * The calling thread traces them all already. It stays the tracer, and after the pause their
     * stops are there for it to wait for, as any others are.
     */
    bool is_traced;
    /* A thread for which this is true runs on a little, and is stopped again, a number of times. */
    bool (*is_ill_timed)(const struct thread_state *thread, void *context);
    void *context;
    uint64_t run_on_ns; /* for how long at most */
};

struct pause;

/* Adds the threads to the list. On failure they all run. */
struct pause *pause_begin(const struct pause_request *request, thread_list *threads,
                          struct error *err);

/* False if the deadline had already let the threads go. */
bool pause_end(struct pause *pause);

void thread_list_deinit(thread_list *threads);
