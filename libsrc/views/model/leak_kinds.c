#include "views/model/leak_kinds.h"

#include "suppress/suppressions.h"

/* A scan tells the kinds apart among the blocks that were live at its moment, whatever their age.
 */
static bool tells_kinds(const struct selection *selection)
{
    const struct view_options *options = selection->options;
    enum metric metric = metric_first(options->metric);

    return options->suppress.count && !selection->live &&
           profile_has_metric(selection->profile, METRIC_LEAKED) &&
           (metric == METRIC_LIVE || metric == METRIC_AT_EXIT || metric_is_of_scan(metric));
}

bool leak_kinds_spare_some(const struct selection *selection, const struct profile_stack *stack,
                           unsigned kinds)
{
    return tells_kinds(selection) && stack->kind == KIND_HEAP &&
           (kinds & LEAK_ANY_KIND) != LEAK_ANY_KIND;
}

static struct amount amount_less(struct amount whole, struct amount part)
{
    return (struct amount){whole.bytes - part.bytes, whole.count - part.count};
}

/* The part of `live` or `at-exit`. Each is either all of the scanned blocks, or none of them. */
static struct amount part_of(struct amount all, const struct metrics *whole,
                             const struct metrics *part, unsigned kinds)
{
    struct amount taken = part->leaked;

    if (kinds & LEAK_HELD)
        amount_add(&taken, amount_less(all, whole->leaked));
    return all.count ? taken : all;
}

/* `part` has the indirect leaks that are taken for their leaders. */
static void take_kinds(struct metrics *part, const struct metrics *whole, unsigned kinds)
{
    if (kinds & LEAK_INDIRECT)
        part->indirect = whole->indirect;
    part->leaked = part->indirect;
    if (kinds & LEAK_DIRECT)
        amount_add(&part->leaked, amount_less(whole->leaked, whole->indirect));
    part->live = part_of(whole->live, whole, part, kinds);
    part->at_exit = part_of(whole->at_exit, whole, part, kinds);
}

void leak_kinds_suppress(struct selection *selection, const uint8_t *kinds)
{
    const struct profile *profile = selection->profile;

    if (!tells_kinds(selection))
        return;
    struct metrics *parts = xcalloc(profile->samples.count + 1, sizeof(*parts));

    vec_each (link, &profile->leak_links)
        if (kinds[link->stack] & LEAK_FOLLOWERS)
            amount_add(&parts[link->sample].indirect, link->amount);
    vec_each (sample, &profile->samples) {
        struct metrics *part = &parts[sample - profile->samples.items];

        if (selection->passes[sample->stack])
            take_kinds(part, &sample->metrics, kinds[sample->stack]);
        else
            *part = (struct metrics){0};
        if (selection_has_stack(selection, sample->stack))
            metrics_add(&selection->suppressed, part);
    }
    selection->suppressed_parts = parts;
}
