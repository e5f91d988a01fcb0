/* --focus, --ignore and --suppress: judging a stack by the names in it. */
#pragma once

#include "views/model/view_options.h"

enum verdict {
    VERDICT_KEPT,
    VERDICT_LEFT_OUT,
    VERDICT_SUPPRESSED,
};

struct filter;

struct filter *filter_create(const struct profile *profile, const struct view_options *options,
                             struct error *err);
void filter_destroy(struct filter *filter);

/* `kinds` gets what the suppressions take, as enum leak_kind, even of a stack that is left out. */
enum verdict filter_judge(struct filter *filter, const struct profile_stack *stack, uint8_t *kinds);

/* Whether --focus matched a frame of any stack judged so far. */
bool filter_found_focus(const struct filter *filter);

/* Checks the regular expressions alone. */
int filter_check(const struct view_options *options, struct error *err);

/* Whether any option chooses stacks by their frames. --from does, in trim.h. */
static inline bool filter_is_asked(const struct view_options *options)
{
    return options->focus.count || options->ignore.count || options->suppress.count ||
           options->from.count;
}
