#include "account/stack_export.h"

#include "base/text.h"

void stack_export_deinit(struct stack_export *export)
{
    map_deinit(&export->stacks);
    free(export->places);
    map_deinit(&export->modules);
    map_deinit(&export->binaries);
    map_deinit(&export->processes);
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

static text_id build_id_text(struct profile *profile, const struct module *module)
{
    char text[2 * 64 + 1] = "";

    for (size_t i = 0; module && i < module->build_id_size && i < sizeof(text) / 2; i++)
        snprintf(text + 2 * i, 3, "%02x", module->build_id[i]);
    return profile_intern(profile, text);
}

/* And no program that embeds it. What it allocates are Python's objects, whatever C calls them. */
static bool is_python_itself(const struct binary *binary)
{
    return binary && binary->python.is_interpreter && strstr(base_name(binary->path), "python");
}

/* musl's loader is its C library too. */
static bool is_glibc_loader(const struct binary *binary)
{
    return binary_is_loader(binary) && !strstr(base_name(binary->path), "musl");
}

static struct map copy_keys(const struct map *map)
{
    struct map copy = {0};

    map_each (entry, map)
        map_insert(&copy, entry->key, NULL);
    return copy;
}

static void export_file(struct stack_export *export, const struct stack_module *place)
{
    const struct capture_options *options = export->account->options;
    struct profile *profile = export->raw->profile;
    struct binary *binary = place->binary;
    bool added;

    if (!binary || binary->sites.is_our_library || options->as_memleak)
        return;
    map_insert(&export->binaries, (uintptr_t)binary, &added);
    struct module *file = added ? binary_for_naming(binary) : NULL;

    if (file)
        vec_push(&export->raw->files,
                 (struct mapped_file){
                     .module = {MODULE_FILE, profile_intern(profile, binary->path),
                                build_id_text(profile, file), place->start, place->end,
                                place->offset, 0},
                     .bias = place->bias,
                     .source = {file, -1, 0, is_python_itself(binary)},
                     .entry_points = copy_keys(&binary->sites.entry_points),
                     .is_glibc_loader = is_glibc_loader(binary),
                 });
}

/* A library whose functions all end in tail calls is in no stack. */
static void export_files_of(struct stack_export *export, uint32_t space)
{
    struct spaces *spaces = &export->account->spaces;
    const struct process_image *image =
        spaces_image(spaces, space, spaces_at(spaces, space)->since);

    if (image)
        vec_each (mapping, &image->mappings)
            export_file(export,
                        &(struct stack_module){mapping->binary, mapping->start, mapping->end,
                                               mapping->offset, .bias = mapping->bias});
}

uint32_t stack_export_process(struct stack_export *export, uint32_t space)
{
    struct spaces *spaces = &export->account->spaces;
    const struct address_space *known = spaces_at(spaces, space);
    const struct process_image *image =
        known->ended ? NULL : spaces_image(spaces, space, known->since);
    struct profile *profile = export->raw->profile;
    const char *name = image ? image->name : spaces->all.count > 1 ? known->name : "kernel";
    uint32_t index;

    if (assign(&export->processes, image || known->ended ? space : 0, profile->processes.count,
               &index)) {
        vec_push(&profile->processes, {known->pid, profile_intern(profile, name)});
        export_files_of(export, space);
    }
    *map_insert(&export->raw->processes, space, NULL) = index;
    return index;
}

static uint32_t export_module(struct stack_export *export, uint32_t stored)
{
    const struct stack_module *module = pool_bytes(&export->account->stacks.modules, stored);
    struct module *file = module->binary ? binary_for_naming(module->binary) : NULL;
    struct profile *profile = export->raw->profile;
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
        vec_push(&export->raw->sources,
                 (struct name_source){file, module->root_fd, module->inner_pid,
                                      is_python_itself(module->binary)});
        export_file(export, module);
    }
    return index;
}

static text_id export_text(struct stack_export *export, uint32_t number)
{
    return number ? profile_intern(export->raw->profile,
                                   pool_text(&export->account->stacks.texts, number - 1))
                  : 0;
}

/* Python's frames have their names already, and all lie in one module that has no file. */
static void export_python_place(struct stack_export *export, const struct stack_place *place)
{
    struct profile *profile = export->raw->profile;
    struct profile_location location = {
        .first_frame = profile->frames.count, .frame_count = 1, .is_python_entry = place->is_entry};

    if (assign(&export->modules, UINT64_MAX, profile->modules.count, &location.module)) {
        vec_push(&profile->modules,
                 {MODULE_ANONYMOUS, .path = profile_intern(profile, PYTHON_PATH)});
        vec_push(&export->raw->sources, {.root_fd = -1});
    }
    vec_push(&profile->frames, {export_text(export, place->function),
                                export_text(export, place->file), .line = place->line});
    vec_push(&profile->locations, location);
}

static uint32_t export_place(struct stack_export *export, uint32_t stored)
{
    const struct stack_store *store = &export->account->stacks;
    uint32_t index = export->raw->profile->locations.count;

    export->places = export->places ?: xcalloc(pool_count(&store->places), sizeof(*export->places));
    if (export->places[stored])
        return export->places[stored] - 1;
    export->places[stored] = index + 1;

    const struct stack_place *place = pool_bytes(&store->places, stored);

    if (place->function) {
        export_python_place(export, place);
        return index;
    }

    const struct stack_module *module = pool_bytes(&store->modules, place->module);

    if (place->kernel_name)
        vec_push(&export->raw->kernel_names,
                 {index, xstrdup(pool_text(&store->texts, place->kernel_name - 1))});
    vec_push(&export->raw->profile->locations, (struct profile_location){
                                                   .module = export_module(export, place->module),
                                                   .interrupted = place->interrupted,
                                                   .address = place->address,
                                                   .module_address = place->address - module->bias,
                                               });
    return index;
}

uint32_t stack_export_stack(struct stack_export *export, uint32_t stored)
{
    const struct kept_stack *stack = stack_store_at(&export->account->stacks, stored);
    struct profile *profile = export->raw->profile;
    uint32_t index;

    if (!assign(&export->stacks, stored, profile->stacks.count, &index))
        return index;
    if (stack->kernel_depth)
        vec_push(&export->raw->kernel_parts, {index, stack->kernel_depth, stack->call_site});
    vec_push(&profile->stacks, (struct profile_stack){
                                   .first = profile->stack_locations.count,
                                   .depth = stack->depth,
                                   .kind = stack->kind,
                                   .root = stack->end == END_WHOLE  ? ROOT_WHOLE
                                           : stack->end >= END_LOST ? ROOT_LOST
                                                                    : ROOT_TRUNCATED,
                                   .process = stack_export_process(export, stack->space),
                                   .cache = export_text(export, stack->cache),
                                   .gfp = export_text(export, stack->gfp),
                                   .migrate_type = export_text(export, stack->migrate_type),
                                   .order = stack->order,
                               });
    for (uint32_t level = 0; level < stack->depth; level++)
        vec_push(&profile->stack_locations, export_place(export, stack->places[level]));
    return index;
}
