#include "account/stacks.h"

#include <sys/param.h>

enum {
    KNOWN_PLACE_BITS = 16
};

#define NO_PLACE UINT32_MAX

void stack_store_deinit(struct stack_store *store)
{
    free(TAKE(store->known_places));
    map_deinit(&store->by_id);
    map_deinit(&store->kernel_names);
    pool_deinit(&store->texts);
    pool_deinit(&store->modules);
    pool_deinit(&store->places);
    pool_deinit(&store->stacks);
}

uint32_t stack_store_text(struct stack_store *store, const char *text)
{
    return pool_add_text(&store->texts, text) + 1;
}

/*
 * Gives the number of a mapping's innermost frames that only wrap the system call. Not all of an
 * allocator's own mappings are made inside a call that we saw begin, so its frames tell too.
 */
static size_t judge_mapping(struct stack_store *store, struct kept_stack *stack,
                            const struct walked_stack *walked)
{
    const struct binary *innermost = NULL;
    bool in_one_file = true;
    size_t wrappers = 0;

    /* What a signal handler has interrupted has no part in it. */
    for (size_t i = 0; i < walked->depth && !(i && walked->frames[i] & FRAME_INTERRUPTED); i++) {
        uint64_t place = (walked->frames[i] & ~FRAME_INTERRUPTED) - 1;
        const struct mapping *mapping = process_image_find(walked->image, place, walked->time);

        if (!mapping || !mapping->binary)
            continue;

        enum mapper mapper =
            binary_mapper_at(store->binaries, mapping->binary, place - mapping->bias);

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

static struct known_place *known_place_of(struct stack_store *store, uint64_t frame)
{
    store->known_places =
        store->known_places ?: xcalloc(1 << KNOWN_PLACE_BITS, sizeof(*store->known_places));
    return &store->known_places[hash_number(frame) >> (64 - KNOWN_PLACE_BITS)];
}

static uint32_t python_place(struct stack_store *store, const struct walked_stack *walked,
                             struct python_codes *codes, const struct python_call *call)
{
    uint64_t frame = hash_mix(hash_number(call->code), 2ULL * call->offset + call->is_entry);
    struct known_place *known = known_place_of(store, frame);

    if (known->frame == frame && known->is_python && known->image_version == walked->image->version)
        return known->place;

    struct python_line at = python_codes_find(codes, call->code, call->offset);
    struct stack_place place = {.function = stack_store_text(store, at.function),
                                .file = stack_store_text(store, at.file),
                                .line = at.line,
                                .is_entry = call->is_entry};
    uint32_t index = pool_add(&store->places, &place, sizeof(place), NULL);

    /* The line table is the last part of a code to come. */
    if (at.line)
        *known = (struct known_place){frame, walked->image->version, .place = index, true};
    return index;
}

/* NO_PLACE for a frame of the preloaded library's. */
static uint32_t native_place(struct stack_store *store, const struct walked_stack *walked,
                             uint64_t frame)
{
    struct known_place *known = known_place_of(store, frame);

    if (known->frame == frame && !known->is_python &&
        known->image_version == walked->image->version && known->since <= walked->time)
        return known->place;

    struct stack_place place = {frame & ~FRAME_INTERRUPTED, .interrupted = frame >> 63};
    const struct mapping *mapping =
        process_image_find(walked->image, place.address - !place.interrupted, walked->time);
    uint32_t index = NO_PLACE;

    if (!mapping || !mapping->binary ||
        !binary_sites(store->binaries, mapping->binary)->is_our_library) {
        place.module = module_index(store, walked->image, mapping);
        index = pool_add(&store->places, &place, sizeof(place), NULL);
    }
    if (mapping && !mapping->until && mapping->since <= walked->time)
        *known = (struct known_place){frame, walked->image->version, mapping->since, index, false};
    return index;
}

static void add_program_frames(struct stack_store *store, struct kept_stack *stack,
                               const struct walked_stack *walked, struct python_codes *codes,
                               const python_call_list *calls)
{
    size_t first =
        stack->kind == KIND_MMAP ? judge_mapping(store, stack, walked) : stack->kernel_depth;
    size_t next = 0;

    /* Calls whose native frame was not reached have the level after the last. */
    for (size_t level = MIN(first, walked->depth); level <= walked->depth; level++) {
        size_t before = next;

        for (; next < calls->count && calls->items[next].level <= level; next++)
            if (calls->items[next].code)
                stack->places[stack->depth++] =
                    python_place(store, walked, codes, &calls->items[next]);
        if (next > before || level == walked->depth)
            continue;

        uint32_t place = native_place(store, walked, walked->frames[level]);

        if (place != NO_PLACE)
            stack->places[stack->depth++] = place;
    }
}

uint32_t stack_store_add_mixed(struct stack_store *store, const struct kept_stack *header,
                               struct walked_stack walked, const struct python_stack *python)
{
    AUTO_FREE struct kept_stack *stack =
        xcalloc(1, sizeof(*stack) + (walked.depth + python->count) * sizeof(uint32_t));
    uint32_t kernel = header->kernel_depth ? module_index(store, NULL, NULL) : 0;
    AUTO_VEC python_call_list calls = {0};

    *stack = *header;
    for (size_t i = 0; i < header->kernel_depth && i < walked.depth; i++) {
        const uint64_t *name = map_find(&store->kernel_names, walked.frames[i]);

        add_place(store, stack,
                  (struct stack_place){walked.frames[i], .module = kernel,
                                       .kernel_name = name ? *name : 0});
    }
    if (walked.image) {
        python_calls_list(&calls, python, &walked, &stack->end);
        add_program_frames(store, stack, &walked, python->codes, &calls);
    } else if (walked.depth > header->kernel_depth) {
        stack->end = END_STUCK;
    }
    if (python->count && stack->depth > python->max_depth) {
        stack->depth = python->max_depth;
        stack->end = END_TOO_DEEP;
    }
    return pool_add(&store->stacks, stack, sizeof(*stack) + stack->depth * sizeof(uint32_t), NULL);
}

uint32_t stack_store_add(struct stack_store *store, const struct kept_stack *header,
                         const uint64_t *frames, size_t depth, const struct process_image *image,
                         uint64_t time)
{
    return stack_store_add_mixed(store, header, (struct walked_stack){frames, depth, image, time},
                                 &(struct python_stack){0});
}

static uint32_t copy_text(struct stack_store *store, const struct stack_store *from, uint32_t text)
{
    return text ? stack_store_text(store, pool_text(&from->texts, text - 1)) : 0;
}

void stack_store_copy_kernel_names(struct stack_store *store, const struct stack_store *from)
{
    map_each (entry, &from->kernel_names)
        *map_insert(&store->kernel_names, entry->key, NULL) = copy_text(store, from, entry->value);
}

uint32_t stack_store_copy(struct stack_store *store, const struct stack_store *from, uint32_t index,
                          uint32_t space, bool is_relative)
{
    size_t size = pool_size(&from->stacks, index);
    AUTO_FREE struct kept_stack *stack = xmemdup(stack_store_at(from, index), size);

    stack->space = space;
    stack->cache = copy_text(store, from, stack->cache);
    stack->gfp = copy_text(store, from, stack->gfp);
    stack->migrate_type = copy_text(store, from, stack->migrate_type);
    for (uint32_t level = 0; level < stack->depth; level++) {
        struct stack_place place =
            *(const struct stack_place *)pool_bytes(&from->places, stack->places[level]);

        if (place.function) {
            place.function = copy_text(store, from, place.function);
            place.file = copy_text(store, from, place.file);
            stack->places[level] = pool_add(&store->places, &place, sizeof(place), NULL);
            continue;
        }

        struct stack_module module =
            *(const struct stack_module *)pool_bytes(&from->modules, place.module);

        map_insert(&store->binaries->roots_in_use, module.root_fd, NULL);
        if (module.binary)
            module.binary->is_in_use = true;
        if (module.binary && is_relative) {
            place.address -= module.bias;
            module = (struct stack_module){module.binary, module.start - module.bias,
                                           module.end - module.bias, module.offset, .root_fd = -1};
        }
        place.module = pool_add(&store->modules, &module, sizeof(module), NULL);
        place.kernel_name = copy_text(store, from, place.kernel_name);
        stack->places[level] = pool_add(&store->places, &place, sizeof(place), NULL);
    }
    return pool_add(&store->stacks, stack, size, NULL);
}
