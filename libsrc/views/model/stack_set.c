#include "views/model/stack_set.h"

#include <sys/param.h>

#include "base/text.h"
#include "views/model/names.h"
#include "views/model/own_code.h"
#include "views/model/stack_parts.h"

/* In place of a frame that --skip or --own leaves out. */
#define HIDDEN_FRAME UINT32_MAX

struct frame_run {
    uint32_t first, count;
};

/* The frames that stand for the profile's records, numbered in the order of their names. */
struct frame_index {
    struct frame_run *locations; /* into `runs`, innermost first */
    VEC(uint32_t) runs;
    uint32_t *processes;
    uint32_t gaps[ROOT_COUNT];
    uint32_t placeholder; /* for the frames of a stack when all are hidden */
};

static const char *keep_safe(struct stack_set *set, const char *text)
{
    AUTO_FREE char *safe = text_safe(text);

    for (char *at = safe; set->flags & STACKS_NO_SEMICOLONS && (at = strchr(at, ';'));)
        *at = ':';
    return pool_text(&set->names, pool_add_text(&set->names, safe));
}

uint32_t stack_set_frame(struct stack_set *set, enum frame_role role, const char *function,
                         const char *place, const char *module)
{
    const char *name = keep_safe(set, function);
    size_t function_length = strlen(name);

    if (*place) {
        AUTO_FREE char *whole = xasprintf("%s %s", function, place);

        name = keep_safe(set, whole);
    }
    module = keep_safe(set, module);
    bool added;
    uint64_t *id = map_insert(&set->frame_of_name, (uintptr_t)name, &added);

    if (added) {
        *id = set->frames.count;
        vec_push(&set->frames, {name, function_length, module, role, false});
    }
    struct view_frame *frame = &set->frames.items[*id];

    /* A name that several modules have belongs to none. */
    if (frame->module != module)
        frame->module = "";
    if (role < frame->role)
        frame->role = role;
    return *id;
}

static uint32_t name_frame(struct stack_set *set, const struct profile_location *location,
                           uint32_t index)
{
    const struct selection *selection = set->selection;
    const struct profile *profile = selection->profile;
    const struct profile_module *module = &profile->modules.items[location->module];
    const char *path = profile_text(profile, module->path);
    struct profile_frame frame = location_frame(profile, location, index);
    AUTO_FREE char *function = selection->names_calls
                                   ? location_function_or_call(profile, location, index)
                                   : location_function(profile, location, index);
    AUTO_FREE char *place = NULL;

    if (trim_shows_evaluator(selection->trim, location))
        return stack_set_frame(set, FRAME_FUNCTION, PYTHON_EVALUATOR, "", "");
    if (selection->options->lines && frame.file)
        place = xasprintf("%s:%u", profile_text(profile, frame.file), frame.line);
    else if (set->flags & STACKS_CALL_PLACES && !frame.function && !selection->names_calls)
        place = location_function_or_call(profile, location, index);
    else if (set->flags & STACKS_KERNEL_MODULES && module->origin == MODULE_KERNEL &&
             strcmp(path, KERNEL_PATH) != 0)
        place = xasprintf("[%s]", path);
    return stack_set_frame(set, FRAME_FUNCTION, function, place ? place : "",
                           location_is_python(profile, location) ? "python" : base_name(path));
}

static void name_location(struct frame_index *index, struct stack_set *set, uint32_t id)
{
    const struct profile_location *location = &set->selection->profile->locations.items[id];

    index->locations[id] = (struct frame_run){index->runs.count, location_frame_count(location)};
    for (uint32_t i = 0; i < location_frame_count(location); i++) {
        uint32_t frame =
            trim_hides(set->selection->trim, id, i) ? HIDDEN_FRAME : name_frame(set, location, i);

        vec_push(&index->runs, frame);
    }
}

static void name_roots(struct frame_index *index, struct stack_set *set)
{
    const struct profile *profile = set->selection->profile;

    for (enum stack_root root = 0; root < ARRAY_SIZE(index->gaps); root++)
        index->gaps[root] = stack_set_frame(set, FRAME_GAP, stack_root_names[root], "", "");
    index->placeholder =
        stack_set_frame(set, FRAME_GAP, trim_placeholder(set->selection->options), "", "");
    for (size_t i = 0; set->selection->options->by_process && i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        AUTO_FREE char *name = xasprintf("[%s%spid %d]", profile_text(profile, process->name),
                                         process->name ? ", " : "", process->pid);

        index->processes[i] = stack_set_frame(set, FRAME_PROCESS, name, "", "");
    }
}

/* A name is the program's own if any frame that has it is. */
static void judge_frames(const struct frame_index *index, struct stack_set *set)
{
    const struct profile *profile = set->selection->profile;
    struct own_code *own = own_code_create(profile);

    for (size_t id = 0; id < profile->locations.count; id++) {
        for (uint32_t i = 0; i < index->locations[id].count; i++) {
            uint32_t frame = index->runs.items[index->locations[id].first + i];

            if (frame != HIDDEN_FRAME && own_code_has(own, &profile->locations.items[id], i))
                map_insert(&set->own_frames, frame, NULL);
        }
    }
    own_code_destroy(own);
}

static int compare_frames(const void *a, const void *b)
{
    return strcmp(((const struct view_frame *)a)->name, ((const struct view_frame *)b)->name);
}

static void renumber_by_name(struct frame_index *index, struct stack_set *set)
{
    AUTO_FREE uint32_t *numbers = xcalloc(set->frames.count, sizeof(*numbers));

    vec_sort(&set->frames, compare_frames);
    for (size_t i = 0; i < set->frames.count; i++) {
        uint64_t *id = map_insert(&set->frame_of_name, (uintptr_t)set->frames.items[i].name, NULL);

        numbers[*id] = i;
        *id = i;
    }
    vec_each (id, &index->runs)
        if (*id != HIDDEN_FRAME)
            *id = numbers[*id];
    index->placeholder = numbers[index->placeholder];
    for (size_t i = 0; i < set->selection->profile->processes.count; i++)
        index->processes[i] = numbers[index->processes[i]];
    for (size_t i = 0; i < ARRAY_SIZE(index->gaps); i++)
        index->gaps[i] = numbers[index->gaps[i]];
}

/* `wanted` has an entry for each of the profile's stacks. */
static void frame_index_init(struct frame_index *index, struct stack_set *set, const bool *wanted)
{
    const struct profile *profile = set->selection->profile;

    *index = (struct frame_index){
        .locations = xcalloc(profile->locations.count, sizeof(*index->locations)),
        .processes = xcalloc(profile->processes.count, sizeof(*index->processes)),
    };
    name_roots(index, set);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];

        for (uint32_t level = 0; wanted[i] && level < stack->depth; level++) {
            uint32_t id = profile->stack_locations.items[stack->first + level];

            if (!index->locations[id].count)
                name_location(index, set, id);
        }
    }
    renumber_by_name(index, set);
    if (set->flags & STACKS_JUDGE_OWN)
        judge_frames(index, set);
}

static void frame_index_deinit(struct frame_index *index)
{
    free(index->locations);
    free(index->processes);
    vec_deinit(&index->runs);
}

struct builder {
    struct stack_set *set;
    struct frame_index index;
    VEC(uint32_t) frames; /* of the stack being added, outermost first */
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
    struct trimmed_stack left = trim_stack(selection->trim, stack);
    struct call_site site = left.site, root = left.root;
    bool has_frames = site.level < stack->depth;
    size_t most = 3;

    for (uint32_t level = site.level; level < stack->depth; level++)
        most += index->locations[locations[stack->first + level]].count;
    builder->frames.count = 0;
    uint32_t *end = vec_grow(&builder->frames, most);

    if (selection->options->by_process && selection->profile->processes.count)
        *end++ = index->processes[stack->process];
    if (stack->root == ROOT_WHOLE ? !has_frames && !left.is_emptied : !left.is_rooted)
        *end++ = index->gaps[stack->root];
    if (left.is_emptied)
        *end++ = index->placeholder;
    for (uint32_t level = root.level + 1; has_frames && level-- > site.level;) {
        struct frame_run run = index->locations[locations[stack->first + level]];

        for (uint32_t i = level == root.level ? root.frame + 1 : run.count;
             i-- > (level == site.level ? site.frame : 0);)
            if (index->runs.items[run.first + i] != HIDDEN_FRAME)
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
    map_deinit(&set->own_frames);
    map_deinit(&set->frame_of_name);
    free(set->stack_of);
    free(set);
}

void stack_set_destroy_pointer(struct stack_set **set)
{
    stack_set_destroy(*set);
}
