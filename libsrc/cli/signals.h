/* What ends a wait: a signal, a descriptor that is readable, or the time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

#define NO_DEADLINE UINT64_MAX

/*
 * From now on SIGINT, SIGTERM and SIGHUP only set the flags below, and a closed pipe or a limit on
 * file size is an error from write(). Programs that we start get the usual actions back.
 */
void signals_catch(void);

/*
 * To the end of the scope, those three also make a call that blocks fail with EINTR. It is for
 * opening and reading what the user named, which may be a pipe with nobody at the other end.
 */
#define INTERRUPTIBLE                                                                              \
    bool interruptible_ CLEANUP(restart_calls) __attribute__((unused)) = interrupt_calls()
bool interrupt_calls(void);
void restart_calls(bool *guard);

/* Whether any of the three came. clear_interrupt() forgets a SIGINT; the others stay. */
bool interrupted(void);
bool told_to_end(void);
void clear_interrupt(void);

/* Forgets all three, for a wait that is part of ending. */
void clear_all_interrupts(void);

/* How many have come so far, but for SIGHUP: one hangup sends several, and none is impatience. */
int signals_seen(void);

/*
 * Sleeps until a signal, news, input, or a time on monotonic_ns(). Either descriptor may be -1. It
 * may wake early. Returns whether there is input.
 */
bool await_event(int news, int input, uint64_t deadline_ns);

/*
 * The wait loop. It asks is_done() at once, and again whenever `news` is readable. It gives false
 * if an interrupt or the deadline comes first.
 */
bool await_condition(bool (*is_done)(void *context), void *context, int news, uint64_t deadline_ns);

/* The time that lies `ns` ahead, or NO_DEADLINE. */
uint64_t deadline_after(uint64_t ns);
