/* The tracefs half of probes.h. */
#pragma once

#include "ebpf/uprobes/probes.h"

/* Gives 0, or -1 with errno. */
int probe_events_place(struct probes *probes, const struct probe_set *set, pid_t pid);

/*
 * The kernel saves time by swapping the events of related tasks, after which a uprobe's event names
 * the wrong process. A pin, which is an idle event of a task's own, prevents that. False if it is
 * needed and missing.
 */
bool probe_events_pin(struct probes *probes, pid_t tid);

void probe_events_unpin(struct probes *probes, pid_t tid);

bool probe_events_need_no_pins(void);
