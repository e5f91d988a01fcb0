#include "capture/stack_export.h"

#include "capture/kernel_stacks.h"
#include "capture/spaces.h"

void stack_export_deinit(struct stack_export *export)
{
    map_deinit(&export->stacks);
    map_deinit(&export->places);
    map_deinit(&export->modules);
    map_deinit(&export->processes);
    vec_deinit(&export->origins);
    vec_deinit(&export->sources);
}

/* True if the key is new, and has been given the index `next`. */
static bool assign(struct map *map, uint64_t key, size_t next, uint32_t *index)
{
    bool added;
    uint64_t *entry = map_insert(map, key, &added);

    if (added)
        *entry = next;
    *index = *entry;
    return added;
}

uint32_t stack_export_process(struct stack_export *export, uint32_t space)
{
    const struct window *window = export->window;
    const struct process_image *image =
        space < window->spaces.count
            ? spaces_image(window, space, window->spaces.items[space].since)
            : NULL;
    struct profile *profile = export->profile;
    const char *name = image ? image->name : window->engine->shape.has_target ? "" : "kernel";
    uint32_t index;

    if (assign(&export->processes, (uintptr_t)image, profile->processes.count, &index))
        vec_push(&profile->processes,
                 (struct profile_process){image ? image->pid : 0, profile_intern(profile, name)});
    return index;
}

static text_id build_id_text(struct profile *profile, const struct module *module)
{
    char text[2 * 64 + 1] = "";

    for (size_t i = 0; module && i < module->build_id_size && i < sizeof(text) / 2; i++)
        snprintf(text + 2 * i, 3, "%02x", module->build_id[i]);
    return profile_intern(profile, text);
}

static uint32_t export_module(struct stack_export *export, uint32_t stored)
{
    const struct stack_module *module = pool_bytes(&export->window->stacks.modules, stored);
    struct module *file = module->binary ? binary_for_naming(module->binary) : NULL;
    struct profile *profile = export->profile;
    enum module_origin origin = module->binary      ? MODULE_FILE
                                : module->inner_pid ? MODULE_ANONYMOUS
                                                    : MODULE_KERNEL;
    const char *path = module->binary      ? module->binary->path
                       : module->inner_pid ? "anonymous"
                                           : KERNEL_PATH;
    uint32_t index;

    if (assign(&export->modules, stored, profile->modules.count, &index)) {
        vec_push(&profile->modules,
                 (struct profile_module){origin, profile_intern(profile, path),
                                         build_id_text(profile, file), module->start, module->end,
                                         module->offset, 0});
        vec_push(&export->sources, (struct name_source){file, module->root_fd, module->inner_pid});
    }
    return index;
}

static uint32_t export_place(struct stack_export *export, uint32_t stored)
{
    const struct stack_store *store = &export->window->stacks;
    uint32_t index;

    if (assign(&export->places, stored, export->profile->locations.count, &index)) {
        const struct stack_place *place = pool_bytes(&store->places, stored);
        const struct stack_module *module = pool_bytes(&store->modules, place->module);
        const char *name = stack_store_kernel_name(store, place->address);

        if (name)
            symbolizer_learn_kernel_name(export->window->engine->library.namer, place->address,
                                         name);
        vec_push(&export->profile->locations, (struct profile_location){
                                                  .module = export_module(export, place->module),
                                                  .interrupted = place->interrupted,
                                                  .address = place->address,
                                                  .module_address = place->address - module->bias,
                                              });
    }
    return index;
}

uint32_t stack_export_stack(struct stack_export *export, uint32_t stored)
{
    const struct kept_stack *stack = stack_store_at(&export->window->stacks, stored);
    struct profile *profile = export->profile;
    uint32_t index;

    if (!assign(&export->stacks, stored, profile->stacks.count, &index))
        return index;
    vec_push(&export->origins, stored);
    vec_push(&profile->stacks, (struct profile_stack){
                                   .first = profile->stack_locations.count,
                                   .depth = stack->depth,
                                   .kind = stack->kind,
                                   .root = stack->end == END_WHOLE  ? ROOT_WHOLE
                                           : stack->end == END_LOST ? ROOT_LOST
                                                                    : ROOT_TRUNCATED,
                                   .process = stack_export_process(export, stack->space),
                               });
    for (uint32_t level = 0; level < stack->depth; level++)
        vec_push(&profile->stack_locations, export_place(export, stack->places[level]));
    return index;
}

void stack_export_name(struct stack_export *export, const struct snapshot_request *request,
                       pthread_mutex_t *lock)
{
    struct engine *engine = export->window->engine;
    struct profile *profile = export->profile;

    pthread_mutex_unlock(lock);
    symbolizer_name(engine->library.namer, profile, export->sources.items,
                    request->source ? NAMES_SOURCE : NAMES_SYMBOLS, request->progress);
    pthread_mutex_lock(lock);
    for (size_t i = 0; engine->shape.in_kernel && i < profile->stacks.count; i++)
        kernel_stack_describe(&engine->page_names, profile, &profile->stacks.items[i],
                              stack_store_at(&export->window->stacks, export->origins.items[i]));
}
