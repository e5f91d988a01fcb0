/* The two variables that bring the library into a new program, and tell it where memscope is. */
#pragma once

#include "preload/library/system.h"

#pragma GCC visibility push(hidden)

/* The value, or NULL. */
const char *find_variable(char *const *environment, const char *name);

bool read_invitation(const char *text, struct invitation *invitation);

/* `value` may be NULL. */
bool invites_to(const char *value, const struct invitation *invitation);

bool preloads_library(char *const *environment);

/* After a chroot or a change of user it may not, and the loader would then print an error. */
bool can_load_library(char *const *environment);

struct environment_change {
    const char *session; /* the new value of SESSION_VARIABLE, or NULL */
    bool drops_library;
};

/* The changed copy is on the stack, which is all that a vfork child may write to. */
int call_with_environment(char *const *environment, struct environment_change change,
                          int (*call)(char *const *environment, const void *context),
                          const void *context);

#pragma GCC visibility pop
