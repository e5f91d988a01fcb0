/* The last step of a scan: its answers go into a profile. */
#include "heap/scan_state.h"
#include "profile/location.h"
#include "profile/metric.h"

struct export
{
    const struct scan *scan;
    const struct scan_target *target;
    struct profile *profile;
    struct map types, layouts; /* the scan's, and their first members, to the profile's */
    uint32_t untraced_stack;   /* 1 + its index; 0 until it is needed */
};

static text_id text_of(const struct export *export, text_id id)
{
    return profile_intern(export->profile, profile_text(export->scan->profile, id));
}

static uint32_t copy_members(struct export *export, const struct profile_type *type)
{
    bool added;
    uint64_t *first = map_insert(&export->layouts, type->first_member, &added);

    if (added)
        *first = export->profile->members.count;
    for (uint32_t i = 0; added && i < type->member_count; i++) {
        struct profile_member member = export->scan->profile->members.items[type->first_member + i];

        member.name = text_of(export, member.name);
        member.type = text_of(export, member.type);
        vec_push(&export->profile->members, member);
    }
    return *first;
}

static uint32_t copy_type(struct export *export, uint32_t id)
{
    uint64_t *copy = map_insert(&export->types, id, NULL);

    if (id && !*copy) {
        struct profile_type type = export->scan->profile->types.items[id - 1];

        type.first_member = type.member_count ? copy_members(export, &type) : 0;
        type.name = text_of(export, type.name);
        type.wrapper = text_of(export, type.wrapper);
        type.evidence = text_of(export, type.evidence);
        vec_push(&export->profile->types, type);
        *copy = export->profile->types.count;
    }
    return *copy;
}

static struct profile_sample *add_untraced(struct export *export, const struct block_group *group,
                                           struct metrics metrics)
{
    struct profile *profile = export->profile;
    struct profile_sample sample = {.type = copy_type(export, group->type),
                                    .min_size = group->size,
                                    .max_size = group->size,
                                    .metrics = metrics};

    if (!export->untraced_stack) {
        vec_push(&profile->stacks, {.root = ROOT_UNTRACED, .process = export->target->process});
        export->untraced_stack = profile->stacks.count;
    }
    sample.stack = export->untraced_stack - 1;
    vec_push(&profile->samples, sample);
    return vec_last(&profile->samples);
}

static struct profile_sample *known_sample(const struct export *export, uint32_t group)
{
    const struct scan_target *target = export->target;
    uint32_t index = group == UNTRACED ? UINT32_MAX : target->sample_of(group, target->context);

    return index < export->profile->samples.count ? &export->profile->samples.items[index] : NULL;
}

/*
 * A window's totals may be estimates, or of a moment later. With those of the scan in their place,
 * the known and the untraced blocks add up to the heap.
 */
static bool replaces_totals(const struct scan *scan)
{
    return !scan->profile->scans.items->unwalked && !scan->untraced_is_inherited;
}

void scan_clear_sample(const struct scan *scan, struct profile_sample *sample)
{
    if (replaces_totals(scan))
        sample->metrics.live = sample->metrics.at_exit = (struct amount){0};
}

/* `samples` has 1 + the index of each group's sample, or 0. */
static void add_leak_links(struct export *export, const uint32_t *samples)
{
    const struct profile_sample *all = export->profile->samples.items;

    vec_each (link, &export->scan->links) {
        uint32_t leader = samples[link->leader], follower = samples[link->group];

        if (leader && follower && all[leader - 1].stack != all[follower - 1].stack)
            vec_push(&export->profile->leak_links,
                     {all[leader - 1].stack, follower - 1, link->amount});
    }
}

static void add_groups(struct export *export)
{
    const struct scan *scan = export->scan;
    struct profile *profile = export->profile;
    AUTO_FREE uint32_t *samples = xcalloc(scan->groups.count + 1, sizeof(*samples)); /* 1 + each */

    vec_each (group, &scan->groups) {
        struct profile_sample *sample = known_sample(export, group->known_group);
        struct metrics found = group->metrics;

        if (sample && !replaces_totals(scan))
            found.live = (struct amount){0};
        if (scan->profile->scans.items->at_exit)
            found.at_exit = found.live;
        if (export->target->is_past)
            found = (struct metrics){
                .at_exit = found.at_exit, .leaked = found.leaked, .indirect = found.indirect};
        if (sample)
            metrics_add(&sample->metrics, &found);
        else if (!scan->untraced_is_inherited)
            sample = add_untraced(export, group, found);
        samples[group - scan->groups.items] = sample ? sample - profile->samples.items + 1 : 0;
    }
    add_leak_links(export, samples);
}

/* Known blocks go by their type, or else by the function that allocated them. */
static text_id name_of_group(const struct export *export, uint32_t group)
{
    struct profile *profile = export->profile;
    const struct profile_sample *sample = known_sample(export, group);

    if (!sample)
        return profile_intern(profile, stack_root_names[ROOT_LOST]);
    if (sample->type)
        return profile->types.items[sample->type - 1].name;
    const struct profile_stack *stack = &profile->stacks.items[sample->stack];
    struct call_site site = stack_call_site(profile, stack);
    AUTO_FREE char *function =
        site.level < stack->depth
            ? location_function(profile, profile_stack_location(profile, stack, site.level),
                                site.frame)
            : xstrdup(stack_root_names[stack->root]);
    AUTO_FREE char *name = xasprintf("[blocks from %s]", function);

    return profile_intern(profile, name);
}

static void add_records(struct export *export)
{
    struct profile *profile = export->profile;
    const struct profile *own = export->scan->profile;
    uint32_t process = export->target->process, first_holder = profile->holders.count;
    struct profile_scan record = own->scans.items[0];

    record.process = process;
    record.walked = text_of(export, record.walked);
    record.unwalked = text_of(export, record.unwalked);
    vec_push(&profile->scans, record);
    if (export->target->is_past)
        return;
    vec_each (region, &own->regions) {
        vec_push(&profile->regions, *region);
        vec_last(&profile->regions)->process = process;
        vec_last(&profile->regions)->name = text_of(export, region->name);
    }
    vec_each (node, &export->scan->holders) {
        struct profile_holder holder = node->holder;

        holder.process = process;
        holder.parent += holder.parent ? first_holder : 0;
        holder.name =
            holder.name ? text_of(export, holder.name) : name_of_group(export, node->known_group);
        vec_push(&profile->holders, holder);
    }
}

void scan_export(const struct scan *scan, const struct scan_target *target)
{
    struct export export = {scan, target, .profile = target->profile};
    const struct profile_scan *record = scan->profile->scans.items;

    add_groups(&export);
    add_records(&export);
    target->profile->lacks &= ~LACKS_SCAN;
    if (!record->unwalked)
        target->profile->lacks &= ~LACKS_METRIC(PINNED);
    if (record->unwalked && !scan->window_knows_all)
        vec_push(
            &target->profile->losses,
            {profile_intern(target->profile, "heap"),
             profile_intern(target->profile, "heaps were not read: their allocator is unknown"),
             profile_intern(
                 target->profile,
                 "only a window's blocks are checked; launch the program under one to check all"),
             1});
    map_deinit(&export.types);
    map_deinit(&export.layouts);
}
