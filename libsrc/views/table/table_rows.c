/* Where each table's rows come from. */
#include "views/table/table_parts.h"

#include <inttypes.h>

#include "base/text.h"
#include "views/model/filter.h"
#include "views/model/names.h"
#include "views/model/numbers.h"

const char *table_text(struct table *table, const char *text)
{
    AUTO_FREE char *safe = text_safe(text);

    return pool_text(&table->interned, pool_add_text(&table->interned, safe));
}

static const char *name_text(struct table *table, text_id id)
{
    return table_text(table, profile_text(table->selection->profile, id));
}

static const struct table_subject *intern(struct table *table, struct table_subject subject)
{
    return pool_bytes(&table->interned,
                      pool_add(&table->interned, &subject, sizeof(subject), NULL));
}

static struct profile_process process_of(const struct profile *profile, uint32_t index)
{
    return profile->processes.count ? profile->processes.items[index] : (struct profile_process){0};
}

/* The function that holds the call, or, if that one is left out, what was inlined into it. */
static char *holder_name(const struct selection *selection, uint32_t id)
{
    const struct profile_location *location = &selection->profile->locations.items[id];
    uint32_t holder = location_frame_count(location) - 1, shown = holder;

    while (trim_hides(selection->trim, id, shown))
        shown--;
    return shown == holder ? location_site(selection->profile, location)
                           : location_function(selection->profile, location, shown);
}

static char *site_name(const struct selection *selection, const struct profile_stack *stack)
{
    struct trimmed_stack left = trim_stack(selection->trim, stack);

    if (left.site.level == stack->depth)
        return xstrdup(left.is_emptied ? trim_placeholder(selection->options)
                                       : stack_root_names[stack->root]);
    uint32_t id = selection->profile->stack_locations.items[stack->first + left.site.level];
    const struct profile_location *location = &selection->profile->locations.items[id];
    struct profile_frame frame = location_frame(selection->profile, location, left.site.frame);

    if (trim_shows_evaluator(selection->trim, location))
        return xstrdup(PYTHON_EVALUATOR);

    /* Python's frames have no addresses. */
    bool as_address =
        selection->options->raw_ip && !location_is_python(selection->profile, location);
    AUTO_FREE char *name =
        as_address ? xasprintf("0x%" PRIx64, location->address) : holder_name(selection, id);

    if (!selection->options->lines || !frame.file)
        return TAKE(name);
    return xasprintf("%s %s:%u", name, base_name(profile_text(selection->profile, frame.file)),
                     frame.line);
}

/* `known` has an entry for each stack. */
static const struct table_subject *site_of(struct table *table, const struct table_subject **known,
                                           uint32_t index)
{
    if (known[index])
        return known[index];
    const struct profile *profile = table->selection->profile;
    const struct profile_stack *stack = &profile->stacks.items[index];
    AUTO_FREE char *name = site_name(table->selection, stack);
    struct table_subject subject = {.name = table_text(table, name)};

    if (table->type == TABLE_ALLOC)
        subject.pid = process_of(profile, stack->process).pid;
    if (stack->kind == KIND_PAGE) {
        subject.gfp = name_text(table, stack->gfp);
        subject.migrate_type = name_text(table, stack->migrate_type);
        subject.order = stack->order;
    }
    return known[index] = intern(table, subject);
}

static const struct table_subject *size_of(struct table *table, const struct profile_sample *sample)
{
    struct size_range sizes =
        sample_sizes(table->selection->profile, sample, sample->metrics.alloc);
    const char *name = table_text(table, format_size_range(sizes.min, sizes.max).text);

    return intern(table, (struct table_subject){name, .low = sizes.min, .high = sizes.max});
}

static const struct table_subject *owner_of(struct table *table,
                                            const struct profile_sample *sample)
{
    const struct profile *profile = table->selection->profile;
    struct profile_process process =
        process_of(profile, profile->stacks.items[sample->stack].process);

    return intern(table,
                  (struct table_subject){name_text(table, process.name), .pid = process.pid});
}

/* The tables of callers, sizes and processes are the samples, grouped in three ways. */
static int add_samples(struct table *table, struct error *err)
{
    const struct selection *selection = table->selection;
    const struct profile *profile = selection->profile;
    AUTO_FREE const struct table_subject **sites = xcalloc(profile->stacks.count, sizeof(*sites));

    if (table->type == TABLE_SIZE && profile->lacks & LACKS_SIZES)
        return fail(err, "this profile does not have the sizes of its blocks; try `table caller`");
    if (table->type == TABLE_PROCESS && selection->options->format == FORMAT_TEXT &&
        profile->processes.count > 1 && profile_has_metric(profile, METRIC_PEAK))
        table->note = xstrdup("Peak is what each process held when the total of all was highest, "
                              "not its own highest");
    vec_each (sample, &profile->samples) {
        if (!selection_has_stack(selection, sample->stack))
            continue;
        vec_push(&table->rows, {table->type == TABLE_CALLER ? site_of(table, sites, sample->stack)
                                : table->type == TABLE_SIZE ? size_of(table, sample)
                                                            : owner_of(table, sample),
                                .metrics = selection_metrics(selection, sample)});
    }
    return 0;
}

static void add_blocks(struct table *table, const struct table_subject **sites)
{
    const struct selection *selection = table->selection;

    vec_each (block, &selection->profile->blocks) {
        uint32_t stack = selection->profile->samples.items[block->sample].stack;
        struct amount amount = {block->bytes, block->count};

        if (selection_has_stack(selection, stack) && block->age_ns >= selection->options->older_ns)
            vec_push(&table->rows, {site_of(table, sites, stack), block->address,
                                    .metrics = {.live = amount,
                                                .alloc = amount,
                                                .requested = block->bytes - block->slack}});
    }
}

static int add_addresses(struct table *table, struct error *err)
{
    const struct selection *selection = table->selection;
    const struct profile *profile = selection->profile;
    AUTO_FREE const struct table_subject **sites = xcalloc(profile->stacks.count, sizeof(*sites));

    if (selection->options->has_when)
        return fail(err, "the history is not kept by address; leave out --when");
    if (profile->has_pointers && !selection->options->older_ns) {
        vec_each (pointer, &profile->pointers)
            if (selection_has_stack(selection, pointer->stack))
                vec_push(&table->rows, {site_of(table, sites, pointer->stack), pointer->address,
                                        .metrics = pointer->metrics});
        return 0;
    }
    if (!profile->has_blocks)
        return fail(err, "this %s has no addresses; open %s with `start --pointers`",
                    profile->is_diff ? "diff" : "profile",
                    profile->is_diff ? "its windows" : "the window");
    add_blocks(table, sites);
    table->note = xstrdup(selection->options->older_ns
                              ? "with --older, this table covers live blocks only"
                              : "this table covers live blocks only; to have the freed ones too, "
                                "open the window with `start --pointers`");
    return 0;
}

static const struct table_subject *type_of(struct table *table, const struct profile_type *type)
{
    AUTO_FREE char *label = type_label(table->selection->profile, type);

    return intern(table,
                  (struct table_subject){table_text(table, label), name_text(table, type->wrapper),
                                         .low = type->size, .high = type->stride});
}

static bool lacks_debug_info(const struct profile *profile, const struct profile_stack *stack)
{
    struct call_site site = stack_call_site(profile, stack);

    return stack->kind <= KIND_MMAP && site.level < stack->depth &&
           !location_frame(profile, profile_stack_location(profile, stack, site.level), 0).file;
}

static int add_types(struct table *table, struct error *err __attribute__((unused)))
{
    const struct selection *selection = table->selection;
    const struct profile *profile = selection->profile;
    int64_t bare = 0;

    vec_push(&table->rows, {.subject = type_of(table, &(struct profile_type){0})});
    vec_each (sample, &profile->samples) {
        struct metrics metrics = selection_metrics(selection, sample);
        struct amount objects =
            sample_objects(profile, sample, &metrics, selection->options->metric);
        struct profile_type type = sample_type(profile, sample);

        if (!selection_has_stack(selection, sample->stack) || (!objects.bytes && !objects.count))
            continue;
        const char *evidence = sample->type ? name_text(table, type.evidence)
                               : type.name  ? "slab cache"
                                            : NULL;

        vec_push(&table->rows, {type_of(table, &type), 0, evidence, metrics, .objects = objects});
        if (!type.name && lacks_debug_info(profile, &profile->stacks.items[sample->stack]))
            bare += objects.bytes;
    }
    if (bare)
        table->note = profile_debug_problem(profile);
    if (bare && !table->note)
        table->note = xasprintf("%s of [unknown] was allocated by code without debug info; build "
                                "it with -g, install its debug package, or set DEBUGINFOD_URLS",
                                format_size(bare, false).text);
    return 0;
}

/* The bucket after the last has the live blocks. */
static const struct table_subject *lifetime_of(struct table *table, size_t bucket)
{
    uint64_t low = bucket ? lifetime_limits_ns[bucket - 1] : 0;
    uint64_t high = bucket < LIFETIME_BUCKETS ? lifetime_limits_ns[bucket] : UINT64_MAX;
    AUTO_FREE char *name =
        low == UINT64_MAX    ? xstrdup("not freed")
        : high == UINT64_MAX ? xasprintf("%s or more", format_duration(low).text)
        : low ? xasprintf("%s to %s", format_duration(low).text, format_duration(high).text)
              : xasprintf("under %s", format_duration(high).text);

    return intern(table, (struct table_subject){table_text(table, name), .low = low & INT64_MAX,
                                                .high = high & INT64_MAX});
}

static int add_lifetimes(struct table *table, struct error *err)
{
    const struct selection *selection = table->selection;
    struct amount sums[LIFETIME_BUCKETS + 1] = {
        [LIFETIME_BUCKETS] = selection->totals[selection->kind].live,
    };

    if (selection->options->has_when)
        return fail(err, "the history does not have lifetimes; leave out --when");
    if (selection->profile->lacks & LACKS_LIFETIMES)
        return fail(err, "this profile does not have lifetimes; try `table caller`");
    vec_each (sample, &selection->profile->samples)
        for (size_t i = 0; i < LIFETIME_BUCKETS && selection_has_stack(selection, sample->stack);
             i++)
            amount_add(&sums[i], sample->lifetimes[i]);
    for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
        vec_push(&table->rows, {lifetime_of(table, i), .metrics.alloc = sums[i]});
    return 0;
}

static int add_threads(struct table *table, struct error *err)
{
    const struct selection *selection = table->selection;
    const struct profile *profile = selection->profile;

    if (filter_is_asked(selection->options) || selection->options->older_ns)
        return fail(err, "a thread's totals are not kept by stack or by age; leave out --focus, "
                         "--from, --ignore, --suppress and --older");
    if (selection->options->has_when)
        return fail(err, "the history is not kept by thread; try `table process`");
    if (!metric_table[selection->options->metric].by_thread)
        return fail(err, "%s is not kept by thread; try `table process`",
                    metric_names[selection->options->metric]);
    if (!profile->threads.count && !metrics_are_zero(&selection->totals[selection->kind]))
        return fail(err, "this profile does not have totals by thread; try `table process`");
    vec_each (thread, &profile->threads) {
        struct table_subject subject = {
            thread->tid ? name_text(table, thread->name) : table_text(table, "[others]"),
            .pid = process_of(profile, thread->process).pid,
            .tid = thread->tid,
        };

        if (thread->kind == selection->kind && selection->process_passes[thread->process])
            vec_push(&table->rows, {intern(table, subject), .metrics = thread->metrics});
    }
    return 0;
}

int table_add_rows(struct table *table, struct error *err)
{
    static int (*const add[TABLE_TYPE_COUNT])(struct table *, struct error *) = {
        [TABLE_CALLER] = add_samples,       [TABLE_ALLOC] = add_addresses,
        [TABLE_SIZE] = add_samples,         [TABLE_TYPE] = add_types,
        [TABLE_LIFETIME] = add_lifetimes,   [TABLE_THREAD] = add_threads,
        [TABLE_PROCESS] = add_samples,      [TABLE_RESIDENT] = table_add_parts,
        [TABLE_HOLDER] = table_add_holders,
    };

    return add[table->type](table, err);
}
