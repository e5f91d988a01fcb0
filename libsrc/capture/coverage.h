/* Keeps every process under the probes that it needs, as it maps code, execs and forks. */
#pragma once

#include "capture/news.h"
#include "capture/probes.h"
#include "capture/tables.h"
#include "process/tracker.h"

struct coverage {
    struct tracker *tracker;
    struct news *news;
    struct tables *tables;
    bool is_open;
    struct probes probes;
    struct map sets;      /* id: struct probe_set * */
    VEC(char *) triggers; /* by number, from 1 */
    struct map late;      /* pid: how many allocators its image had before their probes */
    struct map sampled;   /* pid: whether it is left to the sampler library */
    struct map displaced; /* set << 32 | pid, for those found to have lost a probe */
    struct map judged;    /* the ids of the programs that have been checked for an allocator */
    uint64_t earlier_late, unprobed;
    /* Of what was asked for, and has not turned up: an allocator, and each --allocator. */
    bool heap_missing;
    uint64_t customs_missing;
};

void coverage_init(struct coverage *coverage, struct tracker *tracker, struct news *news,
                   struct tables *tables);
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

/* Gives its number. */
int coverage_add_trigger(struct coverage *coverage, const char *function, struct error *err);

void coverage_note_fork(struct coverage *coverage, struct process *child);
void coverage_note_exec(struct coverage *coverage, struct process *process);
/* The kernel drops the tracefs events of a process that runs a setuid or unreadable program. */
void coverage_note_lost_events(struct coverage *coverage, struct process *process);
void coverage_note_exit(struct coverage *coverage, pid_t pid);
void coverage_note_new_leader(struct coverage *coverage, struct process *process);

/* The process has been held since its exec or its birth, so it has missed nothing. */
void coverage_note_held(struct coverage *coverage, pid_t pid);

/* Goes over from multi links to tracefs events, which run `program`. */
void coverage_switch(struct coverage *coverage, int program);

uint64_t coverage_late(const struct coverage *coverage);
uint64_t coverage_unprobed(const struct coverage *coverage);
bool coverage_uses_sampler(const struct coverage *coverage, const struct process *process);
