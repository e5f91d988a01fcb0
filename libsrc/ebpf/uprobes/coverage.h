/* Coverage: keeps every process under the probes that it needs, as it maps code, execs and forks.
 */
#pragma once

#include "ebpf/maps.h"
#include "ebpf/uprobes/probes.h"
#include "process/tracker.h"
#include "source/source.h"

struct covered_process {
    uint64_t image_version; /* that its probes were chosen for */
    uint64_t pinned_at;     /* see probe_events_pin() */
    uint64_t late;          /* how many allocators its image had before their probes */
    bool has_library;       /* which records the allocators that it can see */
};

/* The caller sets the first four members, and zeroes the rest. */
struct coverage {
    struct tracker *tracker;
    struct notices *notices;
    struct tables *tables;
    enum source_role role;
    bool is_open;
    struct probes probes;
    struct map sets;      /* id: struct probe_set * */
    VEC(char *) triggers; /* by number, from 1 */
    struct map processes; /* pid: struct covered_process * */
    struct map displaced; /* set << 32 | pid, for those found to have lost a probe */
    struct map judged;    /* the ids of the programs that have been checked for an allocator */
    uint64_t earlier_late, unprobed;
    /* Of what was asked for, and has not turned up: an allocator, and each --allocator. */
    bool heap_missing;
    uint64_t customs_missing;
};

void coverage_deinit(struct coverage *coverage);

/* Fails if the window would be empty and look clean. With no `program`, there is nothing to do. */
int coverage_open(struct coverage *coverage, int program, bool multi, struct error *err);
void coverage_close(struct coverage *coverage);

/* Trouble here is counted and announced. `recording` is whether calls may have been missed. */
void coverage_update(struct coverage *coverage, bool recording);

/* Counts the probes that are not in their place any more as a loss. */
void coverage_verify(struct coverage *coverage);

/* The process has put a copy of its code in this range, and is stopped until we have mended it. */
void coverage_mend(struct coverage *coverage, const struct process_image *image,
                   struct address_range range);

/* Probes the file's allocator ahead of an exec. */
void coverage_expect(struct coverage *coverage, pid_t pid, struct binary *binary);

/* Gives its number. */
int coverage_add_trigger(struct coverage *coverage, const char *function, struct error *err);

void coverage_note_change(struct coverage *coverage, const struct process *process,
                          const struct change *change);
void coverage_note_space(struct coverage *coverage, const struct space_event *event);

/* For one that has been evicted, and so has no probes. */
void coverage_forget_binary(struct coverage *coverage, const struct binary *binary);

/* Goes over from multi links to tracefs events, which run `program`. */
void coverage_switch(struct coverage *coverage, int program);

uint64_t coverage_late(const struct coverage *coverage);
uint64_t coverage_unprobed(const struct coverage *coverage);
