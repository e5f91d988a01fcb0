#include "views/web/first_view.h"

#include "views/model/stack_set.h"

/* METRIC_COUNT if none did. The total cannot tell, since growth and shrinkage may cancel. */
static enum metric first_changed_metric(const struct selection *selection, bool may_choose)
{
    AUTO_STACK_SET struct stack_set *set = stack_set_create(selection, STACKS_ANY_METRIC);

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (may_choose ? !profile_has_metric(selection->profile, metric)
                       : metric != selection->options->metric)
            continue;
        vec_each (stack, &set->stacks)
            if (metric_value(metric, &stack->metrics))
                return metric;
    }
    return METRIC_COUNT;
}

static void choose_change(struct selection *selection, struct view_options *options,
                          bool may_choose_metric)
{
    enum memory_kind first = selection->kind;

    for (int i = 0; i < (options->has_kind ? 1 : KIND_COUNT); i++) {
        selection->kind = (first + i) % KIND_COUNT;
        if (!(selection->profile->kinds & 1U << selection->kind))
            continue;
        enum metric metric = first_changed_metric(selection, may_choose_metric);

        if (metric < METRIC_COUNT) {
            options->metric = metric;
            options->kind = selection->kind;
            options->has_kind |= selection->kind != first;
            return;
        }
    }
}

int choose_first_view(const struct profile *profile, struct view_options *options,
                      struct error *err)
{
    AUTO_SELECTION struct selection *selection = selection_create(profile, options, err);
    bool may_choose = !options->has_metric && options->metric == METRIC_LIVE &&
                      !options->older_ns && !options->has_when;

    if (!selection)
        return -1;
    if (profile->is_diff)
        choose_change(selection, options, may_choose);
    else if (may_choose && profile_has_metric(profile, METRIC_PEAK))
        options->metric = metric_of_interest(&selection->totals[selection->kind]);
    return 0;
}
