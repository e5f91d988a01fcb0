/* Reaching into a container. */
#pragma once

#include <sys/types.h>

/*
 * Calls the function in a process's "net" or "ipc" namespace, on a thread of its own if that is not
 * ours. Gives its result and its errno, or -1 if the namespace cannot be entered.
 */
int in_namespace(pid_t pid, const char *kind, int (*function)(void *context), void *context);
