/*
 * Uprobes, always for chosen processes and never for the whole system. They are multi links where
 * those will do, and otherwise tracefs events, which threads and children inherit.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "ebpf/prog/shared.h"

struct probe {
    uint64_t offset, cookie;
    bool on_return;
};

/* Probes in one file, which come and go together. */
struct probe_set {
    uint32_t id; /* not 0 */
    int file_fd;
    VEC(struct probe) probes;
};

struct defined_event {
    uint32_t set, tracepoint;
};

struct probes {
    int program;
    bool multi, follow_children;
    size_t count;
    VEC(int) fds;
    VEC(uint32_t) set_ids;
    struct map placed; /* set << 32 | pid: since when */

    int tracefs;
    uint64_t name;
    bool grandchildren_inherit;
    struct map pins; /* tid: a descriptor */
    VEC(struct defined_event) events;
};

int probes_init(struct probes *probes, int program, bool multi, bool follow_children,
                struct error *err);

/* Removes them all. */
void probes_deinit(struct probes *probes);

bool probes_placed(const struct probes *probes, const struct probe_set *set, pid_t pid);

/* Does nothing if the set is in place. */
int probes_place(struct probes *probes, const struct probe_set *set, pid_t pid, struct error *err);

/* Notes that a child, forked at `time`, has the sets that its parent had then. */
void probes_inherit(struct probes *probes, pid_t parent, pid_t child, uint64_t time);

/* Notes that the process has none any more. */
void probes_forget(struct probes *probes, pid_t pid);
