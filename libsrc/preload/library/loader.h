/*
 * Keeps up with the modules that come and go. A wrapper of dlopen would change whose RUNPATH it
 * searches. But glibc's loader calls malloc once it has mapped new modules, and before it binds
 * their symbols, which is the very moment to redirect them.
 */
#pragma once

#include "preload/library/current_session.h"

#pragma GCC visibility push(hidden)

extern struct address_span {
    uintptr_t start, size;
} loader_code;

/* Whether the program, or a library before ours, has a malloc of its own. */
extern bool is_bypassed;

/* An address in the code of a Python that the program started with, and so cannot unload; or 0. */
extern uintptr_t lasting_python;

/* Sets up the hooks, and redirects the allocators that the program starts with. */
void loader_start(void);

/* For an allocation of the loader's. False if it must be passed on with no frame of ours. */
bool note_loader_call(void);

/*
 * A survey of the modules holds the loader's lock, which a child forked meanwhile could never take.
 * These are for before a fork, for the parent after it, and for the child.
 */
void pause_surveys(void);
void resume_surveys(void);
void forget_surveys(void);

/* Tells memscope which allocators are hooked, and may wait until it has looked at the process. */
void announce_code(struct session *session, bool waits);

#pragma GCC visibility pop

INLINE bool is_in_loader(uintptr_t address)
{
    return address - loader_code.start < loader_code.size;
}
