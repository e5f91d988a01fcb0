/*
 * Tells the kernel's out-of-memory killer from any other sender of SIGKILL. A wait status cannot,
 * but the memory cgroup of a victim counts the kill.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct oom_watch {
    pid_t pid;
    char *counter_path;
    int64_t survived; /* the kills that the process is known to have outlived */
    int64_t last_seen;
    uint64_t next_update_ns;
};

/* Begins to watch, from all zeros; or looks again, since the process may have changed cgroups. */
void oom_watch_set(struct oom_watch *watch, pid_t pid);

/* Keeps up with the cgroup, and with kills of other processes in it. Cheap to call often. */
void oom_watch_update(struct oom_watch *watch);

/* Asked once SIGKILL has ended the process. */
bool oom_watch_fired(const struct oom_watch *watch);

void oom_watch_deinit(struct oom_watch *watch);
