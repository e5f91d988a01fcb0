#include "views/model/selection.h"

#include "profile/moments.h"
#include "views/model/filter.h"
#include "views/model/leak_kinds.h"
#include "views/model/numbers.h"

static int check_lacks(const struct profile *profile, const struct view_options *options,
                       struct error *err)
{
    enum metric other = 0;

    while (other + 1 < METRIC_COUNT && !profile_has_metric(profile, other))
        other++;
    AUTO_FREE char *try_other = xasprintf("try --metric %s", metric_names[other]);

    if (!profile_has_metric(profile, options->metric))
        return fail(err, "this profile does not have the metric %s; %s",
                    metric_names[options->metric],
                    metric_table[metric_first(options->metric)].remedy ?: try_other);
    if (options->sizes && profile->lacks & LACKS_SIZES)
        return fail(err, "this profile does not have the sizes of its blocks; leave out --sizes");
    return 0;
}

static int choose_kind(struct selection *selection, struct error *err)
{
    const struct view_options *options = selection->options;
    uint32_t kinds = selection->profile->kinds;

    selection->kind = profile_first_kind(selection->profile);
    if (!options->has_kind)
        return 0;
    if (!(kinds & 1U << options->kind))
        return fail(err, "this profile has no %s memory; %s", memory_kind_names[options->kind],
                    options->kind == KIND_PERCPU  ? "record it with --kernel --percpu"
                    : options->kind >= KIND_SLAB  ? "record it with --kernel, without --percpu"
                    : selection->kind > KIND_MMAP ? "record a process without --kernel"
                                                  : "leave out --kind");
    selection->kind = options->kind;
    return 0;
}

static int choose_processes(struct selection *selection, struct error *err)
{
    const struct profile *profile = selection->profile;
    struct text_list wanted = selection->options->processes;

    selection->process_passes = xcalloc(profile->processes.count + 1, sizeof(bool));
    memset(selection->process_passes, !wanted.count, profile->processes.count + 1);
    for (size_t i = 0; i < wanted.count; i++) {
        bool found = false;

        vec_each (process, &profile->processes) {
            char pid[16];

            snprintf(pid, sizeof(pid), "%d", process->pid);
            if (strcmp(wanted.items[i], pid) == 0 ||
                strcmp(wanted.items[i], profile_text(profile, process->name)) == 0)
                found = selection->process_passes[process - profile->processes.items] = true;
        }
        if (!found)
            return fail(err, "this profile has no process '%s'; `table process` lists them",
                        wanted.items[i]);
    }
    return 0;
}

static int apply_age(struct selection *selection, struct error *err)
{
    const struct profile *profile = selection->profile;

    if (!selection->options->older_ns)
        return 0;
    if (profile->is_diff)
        return fail(err, "a diff has no ages; use --older on one of its two profiles");
    if (!profile->has_blocks)
        return fail(err, "this profile does not list its blocks and their ages; leave out --older");
    selection->live = xcalloc(profile->samples.count, sizeof(*selection->live));
    vec_each (block, &profile->blocks)
        if (block->age_ns >= selection->options->older_ns)
            amount_add(&selection->live[block->sample],
                       (struct amount){block->bytes, block->count});
    return 0;
}

static int apply_when(struct selection *selection, struct error *err)
{
    const struct profile *profile = selection->profile;
    uint64_t when = selection->options->when_ns;

    if (!selection->options->has_when)
        return 0;
    if (!profile->moments.count)
        return fail(err, "this %s has no history; leave out --when",
                    profile->is_diff ? "diff" : "profile");
    /* A duration is shown rounded, and whoever types that means the end. */
    if (when - when / 50 > profile->duration_ns)
        return fail(err, "this profile is only %s long; give --when an earlier time",
                    format_duration(profile->duration_ns).text);
    uint32_t moment = history_moment_near(profile, when);

    selection->when_ns = profile->moments.items[moment];
    selection->live = history_held_at(profile, moment);
    return 0;
}

static void add_totals(struct selection *selection, const uint8_t *verdicts)
{
    const struct profile *profile = selection->profile;

    vec_each (sample, &profile->samples) {
        struct metrics metrics = selection_metrics(selection, sample);
        enum memory_kind kind = profile->stacks.items[sample->stack].kind;

        if (verdicts[sample->stack] == VERDICT_KEPT)
            metrics_add(&selection->totals[kind], &metrics);
        else if (kind == selection->kind && verdicts[sample->stack] == VERDICT_SUPPRESSED)
            metrics_add(&selection->suppressed, &metrics);
        else if (kind == selection->kind)
            metrics_add(&selection->left_out, &metrics);
    }
}

static int choose_stacks(struct selection *selection, struct error *err)
{
    const struct profile *profile = selection->profile;
    struct filter *filter = filter_create(profile, selection->options, err);

    if (!filter)
        return -1;
    AUTO_FREE uint8_t *verdicts = xcalloc(profile->stacks.count, sizeof(*verdicts));
    AUTO_FREE uint8_t *kinds = xcalloc(profile->stacks.count, sizeof(*kinds));

    selection->passes = xcalloc(profile->stacks.count, sizeof(bool));
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        bool is_rooted = trim_keeps(selection->trim, stack);

        selection->found_root |= is_rooted;
        if (!selection->process_passes[stack->process] || !is_rooted)
            verdicts[i] = VERDICT_LEFT_OUT;
        else if (filter_is_asked(selection->options))
            verdicts[i] = filter_judge(filter, stack, &kinds[i]);
        if (verdicts[i] == VERDICT_SUPPRESSED && leak_kinds_spare_some(selection, stack, kinds[i]))
            verdicts[i] = VERDICT_KEPT;
        selection->passes[i] = verdicts[i] == VERDICT_KEPT;
    }
    selection->found_focus = filter_found_focus(filter);
    filter_destroy(filter);
    leak_kinds_suppress(selection, kinds);
    add_totals(selection, verdicts);
    return 0;
}

struct selection *selection_create(const struct profile *profile,
                                   const struct view_options *options, struct error *err)
{
    AUTO_SELECTION struct selection *selection = xcalloc(1, sizeof(*selection));

    selection->profile = profile;
    selection->options = options;
    selection->names_calls = options->lines;
    if (view_options_check(options, err) < 0 || check_lacks(profile, options, err) < 0 ||
        choose_kind(selection, err) < 0 || choose_processes(selection, err) < 0 ||
        apply_age(selection, err) < 0 || apply_when(selection, err) < 0)
        return NULL;
    selection->trim = trim_create(profile, options, err);
    if (!selection->trim || choose_stacks(selection, err) < 0)
        return NULL;
    return TAKE(selection);
}

void selection_destroy(struct selection *selection)
{
    if (!selection)
        return;
    trim_destroy(selection->trim);
    free(selection->passes);
    free(selection->process_passes);
    free(selection->live);
    free(selection->suppressed_parts);
    free(selection);
}

void selection_destroy_pointer(struct selection **selection)
{
    selection_destroy(*selection);
}

struct metrics selection_metrics(const struct selection *selection,
                                 const struct profile_sample *sample)
{
    struct metrics metrics = sample->metrics;

    if (selection->live)
        metrics.live = selection->live[sample - selection->profile->samples.items];
    if (selection->suppressed_parts)
        metrics_subtract(&metrics,
                         &selection->suppressed_parts[sample - selection->profile->samples.items]);
    return metrics;
}
