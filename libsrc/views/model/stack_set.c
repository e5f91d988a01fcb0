#include "views/model/stack_set.h"

#include <sys/param.h>

#include "views/model/names.h"
#include "views/model/stack_parts.h"

struct builder {
    struct stack_set *set;
    struct frame_index index;
    VEC(uint32_t) frames; /* of the stack in hand, outermost first */
    VEC(struct path) paths;
    /* While recursion is folded: 1 + where each frame was last seen, and what that was before. */
    uint32_t *last_seen;
    VEC(uint32_t) seen_before;
};

bool stack_set_wants(const struct stack_set *set, const struct profile_sample *sample)
{
    const struct selection *selection = set->selection;

    if (!selection_has_stack(selection, sample->stack))
        return false;
    struct metrics metrics = selection_metrics(selection, sample);
    struct amount amount = metric_amount(selection->options->metric, &metrics);

    return set->flags & STACKS_ANY_METRIC ? !metrics_are_zero(&metrics)
                                          : amount.bytes || amount.count;
}

static void list_frames(struct builder *builder, const struct profile_stack *stack)
{
    const struct selection *selection = builder->set->selection;
    const struct frame_index *index = &builder->index;
    const uint32_t *locations = selection->profile->stack_locations.items;
    struct call_site site = stack_call_site(selection->profile, stack);
    size_t most = 2;

    for (uint32_t level = site.level; level < stack->depth; level++)
        most += index->locations[locations[stack->first + level]].count;
    builder->frames.count = 0;
    uint32_t *end = vec_grow(&builder->frames, most);

    if (selection->options->by_process && selection->profile->processes.count)
        *end++ = index->processes[stack->process];
    if (stack->root != ROOT_WHOLE || site.level == stack->depth)
        *end++ = index->gaps[stack->root];
    for (uint32_t level = stack->depth; level-- > site.level;) {
        struct frame_run run = index->locations[locations[stack->first + level]];

        for (uint32_t i = run.count; i-- > (level == site.level ? site.frame : 0);)
            *end++ = index->runs.items[run.first + i];
    }
    builder->frames.count = end - builder->frames.items;
}

/* Makes one round of a cycle stand for many: a b a b a b c becomes a b c. No name is lost. */
static void fold_recursion(struct builder *builder)
{
    uint32_t *frames = builder->frames.items, *last_seen = builder->last_seen, kept = 0;

    builder->seen_before.count = 0;
    uint32_t *seen_before = vec_grow(&builder->seen_before, builder->frames.count);

    for (size_t i = 0, folded_at = SIZE_MAX; i < builder->frames.count; i++) {
        uint32_t frame = frames[kept] = frames[i], previous = seen_before[kept] = last_seen[frame];
        uint32_t period = (last_seen[frame] = ++kept) - previous;

        if (previous < period ||
            memcmp(&frames[previous - period], &frames[previous], period * sizeof(*frames)) != 0)
            continue;
        /* A function that the compiler split in two looks like one call of itself. */
        builder->set->frames.items[frames[previous]].recursive |= period > 1 || folded_at + 1 == i;
        folded_at = i;
        for (; kept > previous; kept--)
            last_seen[frames[kept - 1]] = seen_before[kept - 1];
    }
    builder->frames.count = kept;
    while (kept)
        last_seen[frames[--kept]] = 0;
}

static void add_path(struct builder *builder, uint32_t stack)
{
    struct stack_set *set = builder->set;
    uint32_t limit = set->selection->options->depth;

    list_frames(builder, &set->selection->profile->stacks.items[stack]);
    if (set->flags & STACKS_FOLD_RECURSION)
        fold_recursion(builder);
    size_t count = builder->frames.count, depth = limit ? MIN(limit, count) : count;

    vec_push(&builder->paths, {.first = set->calls.count, .depth = depth, .stack = stack});
    uint32_t *calls = vec_grow(&set->calls, depth);

    for (size_t i = 0; i < depth; i++)
        calls[i] = builder->frames.items[set->flags & STACKS_INVERTED ? count - 1 - i : i];
}

static void merge_paths(struct builder *builder)
{
    struct stack_set *set = builder->set;

    sort_paths(set, builder->paths.items, builder->paths.count);
    vec_each (path, &builder->paths) {
        if (!path->repeats)
            vec_push(&set->stacks, {.calls = set->calls.items + path->first,
                                    .call_count = path->depth,
                                    .depth = path->depth});
        set->stack_of[path->stack] = set->stacks.count - 1;
    }
}

static void list_stacks(struct stack_set *set)
{
    const struct profile *profile = set->selection->profile;
    AUTO_FREE bool *wanted = xcalloc(profile->stacks.count, sizeof(*wanted));
    struct builder builder = {.set = set};

    vec_each (sample, &profile->samples)
        wanted[sample->stack] |= stack_set_wants(set, sample);
    frame_index_init(&builder.index, set, wanted);
    builder.last_seen = xcalloc(set->frames.count, sizeof(*builder.last_seen));
    for (size_t i = 0; i < profile->stacks.count; i++) {
        set->stack_of[i] = NO_STACK;
        if (wanted[i])
            add_path(&builder, i);
    }
    merge_paths(&builder);
    frame_index_deinit(&builder.index);
    free(builder.last_seen);
    vec_deinit(&builder.seen_before);
    vec_deinit(&builder.frames);
    vec_deinit(&builder.paths);
}

struct stack_set *stack_set_create(const struct selection *selection, unsigned flags)
{
    struct stack_set *set = xcalloc(1, sizeof(*set));

    set->selection = selection;
    set->flags = flags;
    set->stack_of = xcalloc(selection->profile->stacks.count, sizeof(*set->stack_of));
    list_stacks(set);
    if (selection->options->sizes || selection->options->types) {
        stack_set_add_leaves(set);
        free(TAKE(set->stack_of));
        return set;
    }
    vec_each (sample, &selection->profile->samples) {
        struct metrics metrics = selection_metrics(selection, sample);

        if (stack_set_wants(set, sample))
            metrics_add(&set->stacks.items[set->stack_of[sample->stack]].metrics, &metrics);
    }
    return set;
}

void stack_set_destroy(struct stack_set *set)
{
    if (!set)
        return;
    vec_deinit(&set->frames);
    vec_deinit(&set->stacks);
    vec_deinit(&set->calls);
    pool_deinit(&set->names);
    map_deinit(&set->frame_of_name);
    free(set->stack_of);
    free(set);
}

void stack_set_destroy_pointer(struct stack_set **set)
{
    stack_set_destroy(*set);
}
