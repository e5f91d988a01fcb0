/*
 * What each stack held at some moments of a window, in bounded space: the longer the window, the
 * further apart the moments.
 */
#pragma once

#include "account/accounting.h"
#include "account/stacks.h"
#include "base/map.h"

/* The blocks of one stack and size. */
struct history_row {
    uint64_t size;
    uint32_t stack;
    struct sum live;    /* at the latest moment */
    struct sum pending; /* while a moment is being put together */
};

struct history_step {
    uint32_t moment, row;
    struct sum change; /* since the moment before */
};

/* All zeros is an empty one. */
struct history {
    VEC(uint64_t) moments; /* on kernel_now() */
    VEC(struct history_row) rows;
    VEC(struct history_step) steps; /* in the order of their moments */
    struct map rows_by_key;
    uint64_t interval_ns, due;
};

void history_deinit(struct history *history);

/* Adds to what the stack holds at the next moment. */
void history_hold(struct history *history, uint32_t stack, uint64_t size, struct sum live);

/* Ends that moment. The more processor time it took to read, the later the next is due. */
void history_end_moment(struct history *history, uint64_t time, uint64_t cost_ns);

/* Forgets all but the latest moment, at the start of a period. */
void history_restart(struct history *history);

/* After a sweep. `moves` has an entry for each stack as it was before. */
void history_move(struct history *history, const struct stack_move *moves);
