#include "account/history.h"

#include <sys/param.h>

#include "base/units.h"
#include "profile/moments.h"

enum {
    FIRST_INTERVAL_NS = 50 * NS_PER_MS,
    /* Reading the totals may take this part of the time, at most. */
    COST_ONE_IN = 40,
    MAX_STEPS = 1 << 19, /* beyond one for each row */
};

void history_deinit(struct history *history)
{
    vec_deinit(&history->moments);
    vec_deinit(&history->rows);
    vec_deinit(&history->steps);
    map_deinit(&history->rows_by_key);
}

static struct history_row *find_row(struct history *history, uint32_t stack, uint64_t size)
{
    bool added;
    uint64_t *index = map_insert(&history->rows_by_key, totals_key(stack, size, 0), &added);

    if (added) {
        *index = history->rows.count;
        vec_push(&history->rows, {.size = size, .stack = stack});
    }
    return &history->rows.items[*index];
}

void history_hold(struct history *history, uint32_t stack, uint64_t size, struct sum live)
{
    if (live.count > 0)
        sum_add(&find_row(history, stack, size)->pending, live);
}

/* Makes one step of those that have the same moment and row. */
static void merge_steps(struct history *history)
{
    struct history_step *steps = history->steps.items;
    size_t kept = 0;

    for (size_t first = 0, end = 0; first < history->steps.count; first = end) {
        for (; end < history->steps.count && steps[end].moment == steps[first].moment; end++)
            sum_add(&history->rows.items[steps[end].row].pending, steps[end].change);
        for (size_t i = first; i < end; i++) {
            struct sum change =
                TAKE_LEAVING(history->rows.items[steps[i].row].pending, (struct sum){0});

            if (change.bytes || change.count)
                steps[kept++] = (struct history_step){steps[i].moment, steps[i].row, change};
        }
    }
    history->steps.count = kept;
}

/* Drops every second moment, but not the first or the last. */
static void thin(struct history *history)
{
    size_t count = history->moments.count;

    for (size_t i = 0; i < count; i++)
        history->moments.items[(i + 1) / 2] = history->moments.items[i];
    history->moments.count = count / 2 + 1;
    vec_each (step, &history->steps)
        step->moment = (step->moment + 1) / 2;
    merge_steps(history);
    /* The moments that are to come are to be as far apart as those that are left. */
    history->interval_ns =
        MAX(history->interval_ns, (*vec_last(&history->moments) - history->moments.items[0]) /
                                      (history->moments.count - 1));
}

void history_end_moment(struct history *history, uint64_t time, uint64_t cost_ns)
{
    vec_each (row, &history->rows) {
        struct sum change = {row->pending.bytes - row->live.bytes,
                             row->pending.count - row->live.count};

        if (change.bytes || change.count)
            vec_push(&history->steps, {history->moments.count, row - history->rows.items, change});
        row->live = TAKE_LEAVING(row->pending, (struct sum){0});
    }
    vec_push(&history->moments, time);
    history->interval_ns = history->interval_ns ?: FIRST_INTERVAL_NS;
    /* A profile adds its own end. */
    while (history->moments.count >= HISTORY_MOMENTS - 1 ||
           (history->moments.count > 2 && history->steps.count > history->rows.count + MAX_STEPS))
        thin(history);
    history->due = time + (uint64_t)(MAX(history->interval_ns, COST_ONE_IN * cost_ns) *
                                     (0.5 + history_jitter(time)));
}

void history_restart(struct history *history)
{
    struct history old = *history;

    *history = (struct history){0};
    vec_each (row, &old.rows)
        history_hold(history, row->stack, row->size, row->live);
    history_end_moment(history, *vec_last(&old.moments), 0);
    history_deinit(&old);
}

void history_move(struct history *history, const struct stack_move *moves)
{
    struct history old = {.rows.items = history->rows.items, .rows_by_key = history->rows_by_key};
    AUTO_FREE uint32_t *moved = xcalloc(history->rows.count + 1, sizeof(*moved));
    size_t count = history->rows.count;

    memset(&history->rows, 0, sizeof(history->rows));
    history->rows_by_key = (struct map){0};
    for (size_t i = 0; i < count; i++) {
        const struct stack_move *move = &moves[old.rows.items[i].stack];
        struct history_row *row =
            find_row(history, move->to, moved_size(move, old.rows.items[i].size));

        sum_add(&row->live, old.rows.items[i].live);
        moved[i] = row - history->rows.items;
    }
    vec_each (step, &history->steps)
        step->row = moved[step->row];
    merge_steps(history);
    history_deinit(&old);
}
