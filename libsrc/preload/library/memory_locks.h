/* Maps the library's own memory, which the program's mlockall() is not to lock. */
#pragma once

#include "preload/library/system.h"

#pragma GCC visibility push(hidden)

/* Readable and writable. It replaces what is at `place`, unless that is NULL. NULL on failure. */
void *map_unlocked(void *place, size_t size, int flags, int fd);

#pragma GCC visibility pop

static inline void *map_zeros(void *place, size_t size)
{
    return map_unlocked(place, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}
