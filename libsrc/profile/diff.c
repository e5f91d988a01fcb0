#include "profile/diff.h"

#include <sys/param.h>

#include "profile/location.h"
#include "profile/metric.h"

/* One of the two profiles, and where its records begin in the diff. */
struct side {
    struct profile *to;
    const struct profile *from;
    bool negated;
    uint32_t modules, frames, locations, stack_locations, stacks, processes, types, members;
};

static text_id text_of(const struct side *side, text_id id)
{
    return profile_intern(side->to, profile_text(side->from, id));
}

static struct metrics metrics_of(const struct side *side, const struct metrics *metrics)
{
    struct metrics negated = {0};

    metrics_subtract(&negated, metrics);
    return side->negated ? negated : *metrics;
}

/* Appends the side's records of one sort to the diff, and gives the copies to vec_each. */
#define COPIES(side, field)                                                                        \
    ({                                                                                             \
        __auto_type copies_ = (side)->from->field;                                                 \
        vec_append(&(side)->to->field, copies_.items, copies_.count);                              \
        copies_.items = vec_grow(&(side)->to->field, 0) - copies_.count;                           \
        copies_;                                                                                   \
    })

static void copy_stacks(const struct side *side)
{
    __auto_type modules = COPIES(side, modules);
    __auto_type frames = COPIES(side, frames);
    __auto_type locations = COPIES(side, locations);
    __auto_type stack_locations = COPIES(side, stack_locations);
    __auto_type stacks = COPIES(side, stacks);

    vec_each (module, &modules) {
        module->path = text_of(side, module->path);
        module->build_id = text_of(side, module->build_id);
        module->debug_problem = text_of(side, module->debug_problem);
    }
    vec_each (frame, &frames) {
        frame->function = text_of(side, frame->function);
        frame->file = text_of(side, frame->file);
        frame->mangled = text_of(side, frame->mangled);
    }
    vec_each (location, &locations) {
        location->module += side->modules;
        location->symbol = text_of(side, location->symbol);
        location->callee = text_of(side, location->callee);
        location->first_frame += side->frames;
    }
    vec_each (location, &stack_locations)
        *location += side->locations;
    vec_each (stack, &stacks) {
        stack->first += side->stack_locations;
        stack->process += side->processes;
        stack->cache = text_of(side, stack->cache);
        stack->gfp = text_of(side, stack->gfp);
        stack->migrate_type = text_of(side, stack->migrate_type);
    }
}

static void copy_types(const struct side *side)
{
    __auto_type types = COPIES(side, types);
    __auto_type members = COPIES(side, members);

    vec_each (type, &types) {
        type->name = text_of(side, type->name);
        type->wrapper = text_of(side, type->wrapper);
        type->evidence = text_of(side, type->evidence);
        type->first_member += side->members;
    }
    vec_each (member, &members) {
        member->name = text_of(side, member->name);
        member->type = text_of(side, member->type);
    }
}

static void copy_amounts(const struct side *side)
{
    __auto_type samples = COPIES(side, samples);
    __auto_type processes = COPIES(side, processes);
    __auto_type threads = COPIES(side, threads);

    vec_each (sample, &samples) {
        sample->stack += side->stacks;
        sample->type += sample->type ? side->types : 0;
        sample->metrics = metrics_of(side, &sample->metrics);
        for (struct amount *freed = sample->lifetimes;
             side->negated && freed < sample->lifetimes + LIFETIME_BUCKETS; freed++)
            *freed = (struct amount){-freed->bytes, -freed->count};
    }
    vec_each (process, &processes)
        process->name = text_of(side, process->name);
    vec_each (thread, &threads) {
        thread->process += side->processes;
        thread->name = text_of(side, thread->name);
        thread->metrics = metrics_of(side, &thread->metrics);
    }
    if (!side->to->has_pointers)
        return;
    __auto_type pointers = COPIES(side, pointers);

    vec_each (pointer, &pointers) {
        pointer->stack += side->stacks;
        pointer->metrics = metrics_of(side, &pointer->metrics);
    }
}

static void copy_scans(const struct side *side)
{
    uint32_t first_holder = side->to->holders.count;
    int64_t sign = side->negated ? -1 : 1;
    __auto_type scans = COPIES(side, scans);
    __auto_type regions = COPIES(side, regions);
    __auto_type holders = COPIES(side, holders);
    __auto_type links = COPIES(side, leak_links);

    vec_each (scan, &scans) {
        scan->process += side->processes;
        scan->walked = text_of(side, scan->walked);
        scan->unwalked = text_of(side, scan->unwalked);
    }
    vec_each (region, &regions) {
        region->process += side->processes;
        region->name = text_of(side, region->name);
        region->resident *= sign;
        region->swapped *= sign;
        region->releasable *= sign;
    }
    vec_each (holder, &holders) {
        holder->process += side->processes;
        holder->parent += holder->parent ? first_holder : 0;
        holder->name = text_of(side, holder->name);
        holder->retained.bytes *= sign;
        holder->retained.count *= sign;
    }
    vec_each (link, &links) {
        link->stack += side->stacks;
        link->sample += side->to->samples.count - side->from->samples.count;
        link->amount = (struct amount){sign * link->amount.bytes, sign * link->amount.count};
    }
}

/* Within one window, the later count of a loss includes the earlier. */
static void add_losses(const struct side *side, bool same_window)
{
    vec_each (loss, &side->from->losses) {
        text_id key = text_of(side, loss->key), what = text_of(side, loss->what);
        struct profile_loss *sum = NULL;

        vec_each (known, &side->to->losses)
            if (known->key == key && known->what == what)
                sum = known;
        if (!sum)
            vec_push(&side->to->losses, {key, what, text_of(side, loss->remedy), loss->count});
        else
            sum->count = same_window ? MAX(sum->count, loss->count) : sum->count + loss->count;
    }
}

static struct side side_of(struct profile *to, const struct profile *from, bool negated)
{
    return (struct side){
        .to = to,
        .from = from,
        .negated = negated,
        .modules = to->modules.count,
        .frames = to->frames.count,
        .locations = to->locations.count,
        .stack_locations = to->stack_locations.count,
        .stacks = to->stacks.count,
        .processes = to->processes.count,
        .types = to->types.count,
        .members = to->members.count,
    };
}

/*
 * Unnamed JIT code lies elsewhere in every run, and takes more or fewer frames as it is compiled.
 * So each stretch of it becomes one frame, with the name of its module alone.
 */
static void merge_jit_frames(struct profile *diff)
{
    AUTO_FREE bool *is_jit = xcalloc(diff->locations.count, sizeof(*is_jit));
    __typeof__(diff->stack_locations) merged = {0};
    bool any = false;

    vec_each (location, &diff->locations) {
        const struct profile_module *module = &diff->modules.items[location->module];

        if (module->origin != MODULE_ANONYMOUS || location_frame(diff, location, 0).function ||
            strcmp(profile_text(diff, module->path), "anonymous") != 0)
            continue;
        any = is_jit[location - diff->locations.items] = true;
        location->first_frame = diff->frames.count;
        location->frame_count = 1;
        vec_push(&diff->frames, {.function = module->path});
    }
    if (!any)
        return;
    vec_each (stack, &diff->stacks) {
        const uint32_t *ids = diff->stack_locations.items, first = stack->first;

        stack->first = merged.count;
        for (uint32_t i = first; i < first + stack->depth; i++)
            if (i <= first + stack->allocator_depth || !is_jit[ids[i]] || !is_jit[ids[i - 1]])
                vec_push(&merged, ids[i]);
        stack->depth = merged.count - stack->first;
    }
    vec_deinit(&diff->stack_locations);
    diff->stack_locations = merged;
}

static bool has_nameless_frames(const struct profile *profile)
{
    vec_each (location, &profile->locations)
        if (profile->modules.items[location->module].origin == MODULE_FILE &&
            location_is_nameless(profile, location))
            return true;
    return false;
}

/* If only one side knows where its nameless functions start, calls are all that both have. */
static void match_nameless_frames(struct profile *diff, const struct profile *before,
                                  const struct profile *after)
{
    diff->nameless = after->nameless;
    if (before->nameless == after->nameless || !has_nameless_frames(before))
        return;
    diff->nameless = has_nameless_frames(after) ? NAMELESS_UNMATCHED : before->nameless;
    if (diff->nameless == NAMELESS_UNMATCHED)
        vec_each (location, &diff->locations)
            location->function_offset = 0;
}

static void describe(struct profile *diff, const struct profile *before,
                     const struct profile *after)
{
    diff->host = profile_intern(diff, profile_text(after, after->host));
    diff->service = profile_intern(diff, profile_text(after, after->service));
    diff->command = profile_intern(diff, profile_text(after, after->command));
    diff->start_unix_ns = after->start_unix_ns;
    diff->duration_ns = after->duration_ns;
    diff->kinds = before->kinds & after->kinds;
    if (before->resident_bytes && after->resident_bytes)
        diff->resident_bytes = after->resident_bytes - before->resident_bytes;
    diff->has_resident_change =
        profile_has_resident_peak(before) && profile_has_resident_peak(after);
    if (diff->has_resident_change)
        diff->resident_peak_bytes = after->resident_peak_bytes - before->resident_peak_bytes;
    diff->sample_bytes = MAX(before->sample_bytes, after->sample_bytes);
    diff->omits_python_objects = before->omits_python_objects || after->omits_python_objects;
    diff->sample_every = MAX(before->sample_every, after->sample_every);
    diff->min_size = after->min_size;
    diff->max_size = after->max_size;
    diff->lacks = before->lacks | after->lacks;
    diff->is_diff = true;
    diff->has_pointers = before->has_pointers && after->has_pointers;
}

struct profile *profile_diff(const struct profile *before, const struct profile *after,
                             struct error *err)
{
    if (!(before->kinds & after->kinds)) {
        error_format(err, "the two profiles have no kind of memory in common; compare a process "
                          "with a process, and the kernel with the kernel");
        return NULL;
    }
    if (MAX(before->sample_every, 1) != MAX(after->sample_every, 1) ||
        before->min_size != after->min_size || before->max_size != after->max_size) {
        error_format(err, "the two profiles did not count the same blocks; record both with the "
                          "same -s, -z and -Z");
        return NULL;
    }
    struct profile *diff = profile_create();

    describe(diff, before, after);
    for (int negated = 0; negated < 2; negated++) {
        struct side side = side_of(diff, negated ? before : after, negated);

        copy_stacks(&side);
        copy_types(&side);
        copy_amounts(&side);
        if (before->scans.count && after->scans.count)
            copy_scans(&side);
        add_losses(&side, before->start_unix_ns == after->start_unix_ns);
    }
    merge_jit_frames(diff);
    match_nameless_frames(diff, before, after);
    return diff;
}
