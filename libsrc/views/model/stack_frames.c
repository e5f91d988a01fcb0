/* Gives each name in a stack_set one number. */
#include "views/model/stack_parts.h"

#include "base/text.h"
#include "views/model/names.h"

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

static void name_location(struct frame_index *index, struct stack_set *set, uint32_t id)
{
    const struct profile *profile = set->selection->profile;
    const struct profile_location *location = &profile->locations.items[id];
    const struct profile_module *module = &profile->modules.items[location->module];
    const char *path = profile_text(profile, module->path);
    bool names_module = set->flags & STACKS_KERNEL_MODULES && module->origin == MODULE_KERNEL &&
                        strcmp(path, KERNEL_PATH) != 0;

    index->locations[id] = (struct frame_run){index->runs.count, location_frame_count(location)};
    for (uint32_t i = 0; i < location_frame_count(location); i++) {
        struct profile_frame frame = location_frame(profile, location, i);
        AUTO_FREE char *function = location_function(profile, location, i), *place = NULL;

        if (set->selection->options->lines && frame.file)
            place = xasprintf("%s:%u", profile_text(profile, frame.file), frame.line);
        else if (names_module)
            place = xasprintf("[%s]", path);
        vec_push(&index->runs, stack_set_frame(set, FRAME_FUNCTION, function, place ? place : "",
                                               base_name(path)));
    }
}

static void name_roots(struct frame_index *index, struct stack_set *set)
{
    const struct profile *profile = set->selection->profile;

    for (enum stack_root root = 0; root < ARRAY_SIZE(index->gaps); root++)
        index->gaps[root] = stack_set_frame(set, FRAME_GAP, stack_root_names[root], "", "");
    for (size_t i = 0; set->selection->options->by_process && i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        AUTO_FREE char *name = xasprintf("[%s%spid %d]", profile_text(profile, process->name),
                                         process->name ? ", " : "", process->pid);

        index->processes[i] = stack_set_frame(set, FRAME_PROCESS, name, "", "");
    }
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
        *id = numbers[*id];
    for (size_t i = 0; i < set->selection->profile->processes.count; i++)
        index->processes[i] = numbers[index->processes[i]];
    for (size_t i = 0; i < ARRAY_SIZE(index->gaps); i++)
        index->gaps[i] = numbers[index->gaps[i]];
}

void frame_index_init(struct frame_index *index, struct stack_set *set, const bool *wanted)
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
}

void frame_index_deinit(struct frame_index *index)
{
    free(index->locations);
    free(index->processes);
    vec_deinit(&index->runs);
}
