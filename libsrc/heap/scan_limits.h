/* What bounds a scan: the length of the pause, memscope's own memory, and the user's patience. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/progress.h"

struct scan_limits {
    uint64_t max_pause_ns;
    uint64_t deadline_ns;      /* of the pause that is under way; 0 outside one */
    uint64_t memory;           /* the bytes that the scan may take */
    struct progress *progress; /* may be NULL */
    bool exceeded;             /* a check has failed, so that another try is of no use */
};

/* Shows progress. Fails if the pause has run out, or if the user has interrupted. */
int limits_check_time(struct scan_limits *limits, const char *what, uint64_t done, uint64_t total,
                      struct error *err);

/*
 * Fails if the pause clearly will not last for `total` bytes, when `done` of them have taken from
 * `start_ns` to `now_ns`.
 */
int limits_check_pace(struct scan_limits *limits, uint64_t start_ns, uint64_t now_ns, uint64_t done,
                      uint64_t total, struct error *err);

/* Called before the scan's memory grows to `needed` bytes. */
int limits_check_memory(struct scan_limits *limits, uint64_t needed, struct error *err);

/*
 * The bytes that a process can still take before the machine, or a cgroup that the process is in,
 * runs short.
 */
uint64_t memory_headroom(pid_t pid);
