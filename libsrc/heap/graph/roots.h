/* Names the root that a pointer outside the heap belongs to. */
#pragma once

#include "heap/graph/graph.h"

/* All zeros, with `graph`, to begin. Each function gives an index into the graph's roots. */
struct root_finder {
    struct graph *graph;
    struct map by_key;
    range_set thread_blocks; /* each thread's record and static TLS */
};

void root_finder_deinit(struct root_finder *finder);

/* `area` is the one that holds the place, or NULL. `offset` gets the place's in its variable. */
uint32_t root_of_place(struct root_finder *finder, uint64_t place, const struct area *area,
                       uint64_t *offset);

/* A thread's stack and registers. */
uint32_t root_of_thread(struct root_finder *finder, uint32_t thread);

/* `name` must be a literal. */
uint32_t root_named(struct root_finder *finder, const char *name);
