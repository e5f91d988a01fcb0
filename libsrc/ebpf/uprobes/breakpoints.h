/*
 * Our probes as they stand in a process's memory. The kernel puts a breakpoint there for each, but
 * a debugger may take one out, and the program may copy them to where the kernel disowns them.
 */
#pragma once

#include "ebpf/uprobes/probes.h"
#include "process/process_image.h"

struct breakpoint_count {
    size_t present, missing; /* both leave out those that cannot be read */
};

/* Of the set's probes that lie in the mapping. */
struct breakpoint_count breakpoints_count(pid_t pid, const struct mapping *mapping,
                                          const struct probe_set *set);

/* Puts the file's own instructions back within `range`, and gives the number of them. */
size_t breakpoints_remove(pid_t pid, const struct mapping *mapping, const struct probe_set *set,
                          struct address_range range);

/* From the first of the probes that lie in the mapping to the last. Empty if there is none. */
struct address_range breakpoints_range(const struct mapping *mapping, const struct probe_set *set);
