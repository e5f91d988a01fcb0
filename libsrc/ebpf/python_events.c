#include "ebpf/python_events.h"

#include "source/interpreters.h"

enum {
    /* More than there can be threads between the two events: the rest have met a full ring. */
    MAX_WAITING = 4096,
};

static void drop_waiting(struct python_events *events)
{
    map_each (entry, &events->waiting)
        free((void *)entry->value);
    map_deinit(&events->waiting);
    events->waiting = (struct map){0};
}

void python_events_deinit(struct python_events *events)
{
    drop_waiting(events);
    map_deinit(&events->versions);
    python_codes_deinit(&events->codes);
}

bool python_events_publish(struct python_events *events, const struct source_context *context,
                           struct tables *tables)
{
    bool any = false;

    vec_each (process, &context->tracker->processes) {
        if (!process->space || process->is_stub)
            continue;

        uint64_t *version = map_insert(&events->versions, process->space, NULL);

        if (*version == process->image->version)
            continue;
        *version = process->image->version;

        struct python_interpreter found = interpreter_to_read(context, process->image).python;
        struct space *space = &tables->spaces[process->space];

        if (found.layout.minor)
            space->python = found;
        __atomic_store_n(&space->runs_python, found.layout.minor != 0, __ATOMIC_RELEASE);
        any |= found.layout.minor;
    }
    return any;
}

/*
 * BPF cannot read a page that is not in memory. The names of frozen modules lie in the
 * interpreter's own data, which may never have been touched. The file has them too.
 */
static size_t read_again(const struct process_image *image, uint64_t address, uint8_t *bytes,
                         size_t size)
{
    vec_each (mapping, &image->mappings)
        if (mapping->binary && binary_python(mapping->binary)->is_interpreter &&
            module_segment_at(mapping->binary->module, address - mapping->bias))
            return module_read(mapping->binary->module, address - mapping->bias, bytes, size);
    return 0;
}

static void take_part(struct python_events *events, struct account *account,
                      const struct python_part_event *event)
{
    const struct python_version *version = python_version_find(event->minor);
    const struct process_image *image =
        spaces_image(&account->spaces, event->event.space, event->event.time);
    struct python_object object = {event->code, event->part, event->first_line,
                                   (const uint8_t *)(event + 1), event->size};
    AUTO_FREE uint8_t *copy = NULL;

    if (!object.size && image) {
        object.bytes = copy = xreallocarray(NULL, PYTHON_MAX_PART, 1);
        object.size = read_again(image, event->address, copy, PYTHON_MAX_PART);
    }
    if (version)
        python_codes_add(&events->codes, &version->layout, &object);
}

void python_events_take(struct python_events *events, struct account *account,
                        const struct event *event)
{
    const struct python_stack_event *stack = (const struct python_stack_event *)event;

    if (event->type == EVENT_PYTHON_PART) {
        take_part(events, account, (const struct python_part_event *)event);
        return;
    }
    if (events->waiting.count > MAX_WAITING)
        drop_waiting(events);

    uint64_t *entry = map_insert(&events->waiting, stack->id, NULL);
    size_t size =
        (const char *)(python_event_pointers(stack) + stack->native_depth) - (const char *)stack;

    /* Of two threads with the same stack, either will do: it brings its own stack pointers. */
    *entry = *entry ?: (uintptr_t)xmemdup(stack, size);
}

struct python_stack_event *python_events_claim(struct python_events *events, uint64_t id)
{
    const uint64_t *entry = map_find(&events->waiting, id);
    struct python_stack_event *event = entry ? (struct python_stack_event *)*entry : NULL;

    if (event)
        map_remove(&events->waiting, id);
    return event;
}

struct python_stack python_events_place(struct python_events *events,
                                        struct python_stack_event *event,
                                        const pointer_list *pointers, size_t max_depth)
{
    struct python_frame *frames = (struct python_frame *)(event + 1);
    size_t first = 0;

    for (struct python_frame *frame = frames; frame < frames + event->count; frame++) {
        uint32_t anchor = TAKE_LEAVING(frame->anchor, 0);

        for (size_t i = first; anchor && !frame->anchor && i + 1 < pointers->count; i++)
            if (python_anchor_within(anchor, pointers->items[i], pointers->items[i + 1]))
                frame->anchor = first = i + 1;
    }
    return (struct python_stack){&events->codes, frames, event->count, event->end, max_depth};
}
