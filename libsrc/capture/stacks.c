#include "capture/stacks.h"

#include "base/text.h"

/* More than there can be threads in mid-copy: the rest have lost their stack to a full ring. */
enum {
    MAX_WAITING_COPIES = 4096
};

static void destroy_copy(struct stack_reader *copy)
{
    if (copy)
        vec_deinit(&copy->pieces);
    free(copy);
}

static void drop_copies(struct stack_store *store)
{
    map_each (entry, &store->copies)
        destroy_copy((struct stack_reader *)entry->value);
    map_deinit(&store->copies);
}

void stack_store_deinit(struct stack_store *store)
{
    drop_copies(store);
    piece_cache_deinit(&store->pieces);
    map_deinit(&store->by_id);
    map_deinit(&store->kernel_names);
    pool_deinit(&store->texts);
    pool_deinit(&store->modules);
    pool_deinit(&store->places);
    pool_deinit(&store->stacks);
}

void stack_store_add_piece(struct stack_store *store, const struct piece_event *piece)
{
    if (store->copies.count > MAX_WAITING_COPIES)
        drop_copies(store);

    uint64_t *entry = map_insert(&store->copies, piece->stack, NULL);
    struct stack_reader *copy = (struct stack_reader *)*entry ?: xcalloc(1, sizeof(*copy));

    *entry = (uintptr_t)copy;
    if (piece->event.type == EVENT_PIECE)
        piece_cache_put(&store->pieces, piece);
    vec_append(&copy->pieces, piece_cache_get(&store->pieces, piece->address), 1);
}

void stack_store_add_name(struct stack_store *store, const struct name_event *event)
{
    *map_insert(&store->kernel_names, event->address, NULL) =
        pool_add(&store->texts, event->text, strnlen(event->text, sizeof(event->text)), NULL);
}

const char *stack_store_kernel_name(const struct stack_store *store, uint64_t address)
{
    const uint64_t *text = map_find(&store->kernel_names, address);

    return text ? pool_text(&store->texts, *text) : NULL;
}

struct moment {
    struct process_image *image;
    uint64_t time;
};

static bool find_rule(uint64_t place, uint64_t *rule, void *context)
{
    const struct moment *moment = context;
    const struct mapping *mapping = process_image_find(moment->image, place, moment->time);

    if (!mapping) {
        process_image_add_void(moment->image, place);
        return false;
    }
    *rule = mapping->binary ? rules_find(binary_rules(mapping->binary), place - mapping->bias)
                            : RULE_NONE;
    return true;
}

/* Adds the frames that BPF left to us. */
static enum stack_end finish(struct stack_store *store, const struct stack_event *event,
                             struct process_image *image, frame_list *frames)
{
    enum stack_end end = event->end;
    struct walk walk = event->walk;

    if (end == END_COPIED) {
        const uint64_t *entry = map_find(&store->copies, event->id);
        struct stack_reader *copy = entry ? (struct stack_reader *)*entry : NULL, none = {0};

        end = !image ? END_STUCK
                     : walk_copy(&walk, copy ?: &none, event->kernel_depth + store->max_depth,
                                 frames, find_rule, &(struct moment){image, event->event.time});
        destroy_copy(copy);
        map_remove(&store->copies, event->id);
        store->finished_copies++;
    }
    /* A kernel stack with no program above it is whole as it is. */
    if (end == END_STUCK && event->kernel_depth && frames->count == event->kernel_depth)
        return END_WHOLE;
    return end;
}

/*
 * Gives the number of a mapping's innermost frames that only wrap the system call. Not all of an
 * allocator's own mappings are made inside a call that we saw begin, so its frames tell too.
 */
static size_t judge_mapping(struct stack_store *store, struct kept_stack *stack,
                            const frame_list *frames, const struct moment *moment)
{
    const struct binary *innermost = NULL;
    bool in_one_file = true;
    size_t wrappers = 0;

    /* What a signal handler has interrupted has no part in it. */
    for (size_t i = 0; i < frames->count && !(i && frames->items[i] & FRAME_INTERRUPTED); i++) {
        uint64_t place = (frames->items[i] & ~FRAME_INTERRUPTED) - 1;
        const struct mapping *mapping = process_image_find(moment->image, place, moment->time);

        if (!mapping || !mapping->binary)
            continue;

        enum mapper mapper =
            binary_mapper_at(store->library, mapping->binary, place - mapping->bias);

        /* The loader also calls constructors, whose mappings are the program's. */
        innermost = innermost ?: mapping->binary;
        in_one_file &= mapping->binary == innermost;
        wrappers += mapper == MAPPER_WRAPPER && wrappers == i;
        stack->is_internal |=
            mapper == MAPPER_ALLOCATOR || (mapper == MAPPER_LOADER && in_one_file);
    }
    return wrappers;
}

static uint32_t module_index(struct stack_store *store, const struct process_image *image,
                             const struct mapping *mapping)
{
    struct stack_module module = {.end = UINT64_MAX, .root_fd = -1};

    if (mapping && mapping->binary)
        module = (struct stack_module){mapping->binary, mapping->start, mapping->end,
                                       mapping->offset, mapping->bias,  .root_fd = -1};
    if (image && !(module.binary && module.binary->module)) {
        module.root_fd = image->root_fd;
        module.inner_pid = image->inner_pid;
    }
    return pool_add(&store->modules, &module, sizeof(module), NULL);
}

static void add_place(struct stack_store *store, struct kept_stack *stack, struct stack_place place)
{
    stack->places[stack->depth++] = pool_add(&store->places, &place, sizeof(place), NULL);
}

static void add_program_frames(struct stack_store *store, struct kept_stack *stack,
                               const frame_list *frames, const struct moment *moment)
{
    const struct mapping *previous = NULL;
    uint32_t module = 0;

    size_t first = stack->kind == KIND_MMAP ? judge_mapping(store, stack, frames, moment)
                                            : stack->kernel_depth;

    for (size_t i = first; i < frames->count; i++) {
        struct stack_place place = {frames->items[i] & ~FRAME_INTERRUPTED,
                                    .interrupted = frames->items[i] >> 63};
        const struct mapping *mapping =
            process_image_find(moment->image, place.address - !place.interrupted, moment->time);

        /* What lies below the sampler is the allocator that it wraps. */
        if (mapping && mapping->binary &&
            binary_sites(store->library, mapping->binary)->is_sampler) {
            stack->depth = stack->kind == KIND_MMAP ? stack->depth : 0;
            continue;
        }
        if (!mapping || mapping != previous)
            module = module_index(store, moment->image, mapping);
        previous = mapping;
        place.module = module;
        add_place(store, stack, place);
    }
}

static uint32_t intern(struct stack_store *store, const struct kept_stack *stack)
{
    return pool_add(&store->stacks, stack, sizeof(*stack) + stack->depth * sizeof(uint32_t), NULL);
}

void stack_store_add(struct stack_store *store, const struct stack_event *event,
                     struct process_image *image)
{
    AUTO_VEC frame_list frames = {0};

    /* Two threads may both have found it new. */
    if (map_find(&store->by_id, event->id))
        return;
    vec_append(&frames, event + 1, event->depth);

    enum stack_end end = finish(store, event, image, &frames);
    AUTO_FREE struct kept_stack *stack =
        xcalloc(1, sizeof(*stack) + frames.count * sizeof(uint32_t));
    uint32_t kernel = event->kernel_depth ? module_index(store, NULL, NULL) : 0;

    stack->space = event->event.space;
    stack->kind = event->kind;
    stack->end = end;
    stack->kernel_depth = event->kernel_depth;
    stack->call_site = event->call_site;
    stack->detail = event->detail;
    snprintf(stack->cache, sizeof(stack->cache), "%s", event->cache);
    for (size_t i = 0; i < event->kernel_depth && i < frames.count; i++)
        add_place(store, stack, (struct stack_place){frames.items[i], kernel, false});
    if (image)
        add_program_frames(store, stack, &frames, &(struct moment){image, event->event.time});
    else if (frames.count > event->kernel_depth)
        stack->end = END_STUCK;
    *map_insert(&store->by_id, event->id, NULL) = intern(store, stack);
}

uint32_t stack_store_index(struct stack_store *store, uint64_t id, uint32_t kind_if_unknown)
{
    const uint64_t *index = map_find(&store->by_id, id);
    struct kept_stack lost = {.kind = kind_if_unknown, .end = END_LOST};

    if (index)
        return *index;
    if (!(id & STACK_KEPT)) {
        lost.space = lost_stack_space(id);
        lost.kind = lost_stack_kind(id);
    }
    return intern(store, &lost);
}
