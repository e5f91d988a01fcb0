/* Keeps every process under the probes that it needs, as it maps code, execs and forks. */
#pragma once

#include "capture/news.h"
#include "capture/probes.h"
#include "capture/tracker.h"

struct coverage {
    struct tracker *tracker;
    struct news *news;
    bool is_open;
    struct probes probes;
    struct map sets;      /* id: struct probe_set * */
    VEC(char *) triggers; /* by number, from 1 */
    struct map late;      /* pid: how many allocators it had before their probes */
    struct map sampled;   /* pid: whether it is left to the sampler library */
    uint64_t unprobed;
};

void coverage_init(struct coverage *coverage, struct tracker *tracker, struct news *news);
void coverage_deinit(struct coverage *coverage);

/* Fails if the window would be empty and look clean. With no `program`, there is nothing to do. */
int coverage_open(struct coverage *coverage, int program, bool multi, struct error *err);
void coverage_close(struct coverage *coverage);

/* Trouble here is counted and announced. `recording` is whether calls may have been missed. */
void coverage_update(struct coverage *coverage, bool recording);

/* Gives its number. */
int coverage_add_trigger(struct coverage *coverage, const char *function, struct error *err);

void coverage_note_fork(struct coverage *coverage, struct process *child);
void coverage_note_exec(struct coverage *coverage, struct process *process);
void coverage_note_new_leader(struct coverage *coverage, struct process *process);

/* The process has been held since its exec or its birth, so it has missed nothing. */
void coverage_note_held(struct coverage *coverage, pid_t pid);

/* Its image has all its libraries, or will get no more. */
void coverage_note_complete(struct coverage *coverage, const struct process_image *image);

uint64_t coverage_late(const struct coverage *coverage);
bool coverage_uses_sampler(const struct coverage *coverage, const struct process *process);
