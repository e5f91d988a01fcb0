/* The probes that a file needs. */
#pragma once

#include "ebpf/uprobes/probes.h"
#include "process/binaries.h"

/* A trigger's purpose is its number, from 1. */
enum {
    PURPOSE_ALWAYS,
    PURPOSES = 256,
};

/* `function` is a trigger's, or NULL. */
struct probe_set *probe_set_create(struct binary_cache *binaries, struct binary *binary,
                                   int purpose, const char *function);
void probe_set_destroy(struct probe_set *set);

bool probe_set_has_allocator(const struct probe_set *set);
