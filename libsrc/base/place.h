/* Finds where a path leads, without being led astray by links that other users planted. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

struct place {
    int folder; /* an O_PATH descriptor, which the caller closes; -1 if there is none */
    char name[NAME_MAX + 1];
    bool exists;
    bool in_proc;       /* `name` may be one of the kernel's links to an open file; else no link */
    struct stat status; /* if it exists */
};

/*
 * A link that belongs neither to root nor to us must lead to where its owner could write anyway.
 * The message gives the cause alone.
 */
int place_find(struct place *place, const char *path, struct error *err);
