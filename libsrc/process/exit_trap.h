/*
 * Tells when a traced process is at its end with its memory still whole. Its threads stop at
 * PTRACE_EVENT_EXIT one by one, and each may also be ending alone, or for another's exec.
 */
#pragma once

#include <sys/types.h>

#include "base/map.h"

/* All zeros to begin. */
struct exit_trap {
    struct map passed; /* the threads whose stop has been dealt with */
};

/*
 * For the tracer, when a thread has made that stop. Gives the process's pid if it is ending and all
 * its threads have stopped, which it does once for each process. Otherwise 0.
 */
pid_t exit_trap_catch(struct exit_trap *trap, pid_t tid);

/* When a thread is gone, and its id free for another. */
void exit_trap_forget(struct exit_trap *trap, pid_t tid);
void exit_trap_deinit(struct exit_trap *trap);
