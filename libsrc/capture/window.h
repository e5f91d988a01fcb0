/* One window: its tables, its probes, and what has come out of them. */
#pragma once

#include "capture/bystanders.h"
#include "capture/engine.h"
#include "capture/losses.h"
#include "capture/mappings.h"
#include "capture/programs.h"
#include "capture/resident.h"
#include "capture/stacks.h"
#include "capture/timeline.h"

struct window_space {
    pid_t pid;
    uint64_t since, ended; /* the second is 0 while it lasts */
    bool exited;           /* it did not end by exec */
    bool is_root, is_stub; /* as in struct process */
    struct published_code code;
    uint64_t version_seen; /* BPF's, before the latest batch was taken */
};

struct window {
    struct engine *engine;
    struct tables tables;
    struct programs programs;
    struct coverage coverage;
    struct bystanders bystanders;
    bool attached;
    int leaderless; /* how often in a row a main thread has been missing */
    enum phase announced;

    VEC(struct window_space) spaces; /* by number */
    VEC(uint32_t) live_spaces;
    int64_t dead_blocks; /* in the table, of spaces that have ended */
    uint32_t roots_alive;
    uint64_t target_ended; /* when the last of those exited, or 0 */
    bool target_killed;
    struct stack_store stacks;
    struct mapping_account mappings;
    struct timeline timeline;
    struct resident resident;
    uint64_t resident_time, verified_time;
    uint64_t losses[ALL_LOSSES]; /* those that user space finds */
    uint32_t losses_announced;
};

/* Its probes are live, but it is armed and records nothing yet. */
struct window *window_create(struct engine *engine, bool pointers, struct error *err);
void window_destroy(struct window *window);

enum phase window_phase(const struct window *window);
void window_enter(struct window *window, enum phase phase);

/* Enters the phase when the target enters the function. */
int window_enter_at(struct window *window, enum phase phase, const char *function,
                    struct error *err);

/* Removes the probes. The tables stay. */
void window_detach(struct window *window);

/* Called in this order, around each batch. The last is true if another batch should follow. */
void window_before_batch(struct window *window);
void window_note_change(struct window *window, const struct change *change,
                        struct process *process);
bool window_take_batch(struct window *window, const struct batch *batch);

/* Samples and announces. Gives the milliseconds until it should be called again. */
int window_tick(struct window *window);

uint64_t window_losses(const struct window *window, int loss);
void window_read_gauges(const struct window *window, struct gauge gauges[GAUGES]);
