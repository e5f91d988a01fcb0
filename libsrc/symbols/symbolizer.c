#include <inttypes.h>

#include "profile/location.h"
#include "symbols/demangle.h"
#include "symbols/symbolizer_state.h"

/* One call of symbolizer_name(). */
struct naming {
    struct symbolizer *symbolizer;
    struct profile *profile;
    struct map texts;     /* the symbolizer's ids to the profile's */
    struct map owners;    /* a kernel module's name to its index in the profile */
    struct map refreshed; /* the perf maps that are up to date */
};

struct symbolizer *symbolizer_create(void)
{
    struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));

    pool_add_text(&symbolizer->texts.pool, "");
    return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    map_each (entry, &symbolizer->images)
        image_destroy((struct image *)entry->value);
    map_deinit(&symbolizer->images);
    vec_each (map, &symbolizer->perf_maps)
        symbol_table_deinit(&map->table);
    vec_deinit(&symbolizer->perf_maps);
    function_starts_deinit(&symbolizer->starts);
    kallsyms_deinit(&symbolizer->kallsyms);
    map_deinit(&symbolizer->kernel_names);
    map_deinit(&symbolizer->kernel_texts);
    map_deinit(&symbolizer->learnt);
    vec_deinit(&symbolizer->names);
    vec_deinit(&symbolizer->frames);
    pool_deinit(&symbolizer->texts.pool);
    map_deinit(&symbolizer->texts.functions);
    map_deinit(&symbolizer->texts.files);
    map_deinit(&symbolizer->demangled);
    free(symbolizer);
}

struct image *symbolizer_image(struct symbolizer *symbolizer, struct module *module)
{
    uint64_t *image = map_insert(&symbolizer->images, (uintptr_t)module, NULL);

    if (!*image)
        *image = (uintptr_t)image_create(module);
    return (struct image *)*image;
}

void symbolizer_forget(struct symbolizer *symbolizer, const struct module *module)
{
    const uint64_t *image = map_find(&symbolizer->images, (uintptr_t)module);

    if (image)
        image_destroy((struct image *)*image);
    map_remove(&symbolizer->images, (uintptr_t)module);
}

bool symbolizer_sees_kernel(struct symbolizer *symbolizer)
{
    return kallsyms_visible(&symbolizer->kallsyms);
}

/* Sets the name's symbol, and returns its function. */
static text_id read_symbol(struct symbolizer *symbolizer, const struct symbol *symbol,
                           struct name *name)
{
    struct pool *pool = &symbolizer->texts.pool;
    uint64_t *forms = map_insert(&symbolizer->demangled, pool_add_text(pool, symbol->name), NULL);

    if (!*forms) {
        AUTO_FREE char *whole = demangle_any_symbol(symbol->name);
        AUTO_FREE char *function = demangle_function(symbol->name);

        *forms = (uint64_t)pool_add_text(pool, whole) << 32 | pool_add_text(pool, function);
    }
    name->symbol = *forms >> 32;
    name->symbol_address = symbol->address;
    name->owner = pool_add_text(pool, symbol->owner ?: "");
    return (text_id)*forms;
}

/* Either of `symbol` and `info` may be NULL. Returns an index into the names. */
static size_t add_name(struct symbolizer *symbolizer, const struct symbol *symbol,
                       struct debug_info *info, uint64_t address)
{
    struct name name = {.first_frame = symbolizer->frames.count};
    text_id function = symbol ? read_symbol(symbolizer, symbol, &name) : 0;

    source_frames_add(info, address, function, &symbolizer->texts, &symbolizer->frames);
    struct profile_frame *holder = vec_last(&symbolizer->frames);

    if (symbol)
        holder->mangled = mangled_text(symbol->name, &symbolizer->texts);
    /* Only DWARF knows that Fortran's MAIN__ is `solver`, and its setup_ is `setup`. */
    if (symbol && !holder->mangled && holder->function != function) {
        holder->mangled = name.symbol;
        name.symbol = holder->function;
    }
    if (!holder->function && symbolizer->frames.count == name.first_frame + 1)
        symbolizer->frames.count--;
    name.frame_count = symbolizer->frames.count - name.first_frame;
    vec_push(&symbolizer->names, name);
    return symbolizer->names.count - 1;
}

/* libc plants the first byte of these as a return address, though no call precedes it. */
static const struct symbol *planted_at(struct image *image, uint64_t address)
{
    const struct symbol *symbol = image_symbol_at(image, address);

    return symbol && (strcmp(symbol->name, "__restore_rt") == 0 ||
                      strcmp(symbol->name, "__start_context") == 0)
               ? symbol
               : NULL;
}

static size_t name_in_file(struct symbolizer *symbolizer, struct image *image, uint64_t address,
                           enum name_detail detail)
{
    bool added;
    uint64_t *index = map_insert(&image->names[detail], address, &added);

    if (added)
        *index =
            add_name(symbolizer, image_symbol_at(image, address) ?: planted_at(image, address + 1),
                     detail == NAMES_SOURCE ? image_debug_info(image) : NULL, address);
    return *index;
}

static size_t name_in_kernel(struct symbolizer *symbolizer, uint64_t address)
{
    bool added;
    uint64_t *index = map_insert(&symbolizer->kernel_names, address, &added);

    if (added)
        *index = add_name(symbolizer, kallsyms_find(&symbolizer->kallsyms, address), NULL, address);
    return *index;
}

void symbolizer_learn_kernel_name(struct symbolizer *symbolizer, const struct profile *profile,
                                  uint32_t location, const char *text)
{
    uint64_t address = profile->locations.items[location].address, offset;
    char name[256], owner[64];
    bool added;

    if (sscanf(text, "%255[^+]+%" SCNx64 "/%*x [%63[^] ]", name, &offset, owner) != 3)
        return;

    struct symbol symbol = {.address = address - offset, .name = name, .owner = owner};
    uint64_t key = hash_number(hash_number(address) + pool_add_text(&symbolizer->texts.pool, text));
    uint64_t *index = map_insert(&symbolizer->kernel_texts, key, &added);

    if (added)
        *index = add_name(symbolizer, &symbol, NULL, address - 1);
    *map_insert(&symbolizer->learnt, location, NULL) = *index;
}

static text_id export_text(struct naming *naming, text_id id)
{
    uint64_t *exported = map_insert(&naming->texts, id, NULL);

    if (!*exported)
        *exported = profile_intern(naming->profile, pool_text(&naming->symbolizer->texts.pool, id));
    return *exported;
}

static uint32_t kernel_module(struct naming *naming, text_id owner, uint32_t kernel)
{
    bool added;
    uint64_t *index = map_insert(&naming->owners, owner, &added);

    if (added) {
        struct profile_module module = naming->profile->modules.items[kernel];

        module.path = export_text(naming, owner);
        module.build_id = 0;
        *index = naming->profile->modules.count;
        vec_push(&naming->profile->modules, module);
    }
    return *index;
}

/* `address` is the location's, numbered as its symbol's is. */
static void export_name(struct naming *naming, size_t index, uint64_t address,
                        struct profile_location *location)
{
    const struct name *name = &naming->symbolizer->names.items[index];

    location->symbol = export_text(naming, name->symbol);
    location->symbol_offset = name->symbol ? address - name->symbol_address : 0;
    location->frame_count = name->frame_count;
    for (uint32_t i = 0; i < name->frame_count; i++) {
        struct profile_frame frame = naming->symbolizer->frames.items[name->first_frame + i];

        frame.function = export_text(naming, frame.function);
        frame.file = export_text(naming, frame.file);
        frame.mangled = export_text(naming, frame.mangled);
        vec_push(&naming->profile->frames, frame);
    }
    if (name->owner)
        location->module = kernel_module(naming, name->owner, location->module);
}

static struct perf_map *perf_map_of(struct naming *naming, const struct name_source *source)
{
    __auto_type maps = &naming->symbolizer->perf_maps;
    size_t at = 0;
    bool stale;

    while (at < maps->count &&
           (maps->items[at].pid != source->pid || maps->items[at].root_fd != source->root_fd))
        at++;
    if (at == maps->count)
        vec_push(maps, {.root_fd = source->root_fd, .pid = source->pid});
    map_insert(&naming->refreshed, at, &stale);
    if (stale)
        perf_map_refresh(&maps->items[at]);
    return &maps->items[at];
}

/* Not kept: a JIT reuses its addresses. */
static void name_in_jit(struct naming *naming, const struct name_source *source,
                        struct profile_location *location)
{
    struct symbol_table *table = &perf_map_of(naming, source)->table;
    uint64_t address = location->address - !location->interrupted;
    const struct symbol *symbol = symbol_table_find(table, address);

    /* A map has no times, so it cannot tell whether the frame is of the old code or the new. */
    if (!symbol || symbol_table_disagrees(table, address))
        return;
    AUTO_FREE char *name = demangle_symbol(symbol->name);

    location->symbol = profile_intern(naming->profile, name);
    location->symbol_offset = location->address - symbol->address;
    location->frame_count = 1;
    vec_push(&naming->profile->frames, {.function = location->symbol});
}

static void name_location(struct naming *naming, const struct name_source *source,
                          enum name_detail detail, struct progress *progress,
                          struct profile_location *location)
{
    struct symbolizer *symbolizer = naming->symbolizer;
    /* A call may be the last instruction of its function, its inlined body or its line. */
    unsigned back = !location->interrupted;

    /* A Python frame comes with its name. */
    if (location_is_python(naming->profile, location))
        return;
    location->first_frame = naming->profile->frames.count;
    if (naming->profile->modules.items[location->module].origin == MODULE_KERNEL) {
        const uint64_t *learnt =
            map_find(&symbolizer->learnt, location - naming->profile->locations.items);

        export_name(naming, learnt ? *learnt : name_in_kernel(symbolizer, location->address - back),
                    location->address, location);
    } else if (source->module) {
        struct image *image = symbolizer_image(symbolizer, source->module);
        uint64_t start;

        image->progress = progress;
        size_t index = name_in_file(symbolizer, image, location->module_address - back, detail);

        image->progress = NULL;
        if (image->debug_problem)
            naming->profile->modules.items[location->module].debug_problem =
                profile_intern(naming->profile, image->debug_problem);
        export_name(naming, index, location->module_address, location);
        if (location_is_nameless(naming->profile, location) &&
            function_starts_find(&symbolizer->starts, source->module,
                                 location->module_address - back, &start))
            location->function_offset = location->module_address - start;
    } else if (source->pid > 0) {
        name_in_jit(naming, source, location);
    }
}

void symbolizer_name(struct symbolizer *symbolizer, struct profile *profile,
                     const struct name_source *sources, enum name_detail detail,
                     struct progress *progress)
{
    symbolizer_name_from(symbolizer, profile, 0, sources, detail, progress);
}

void symbolizer_name_from(struct symbolizer *symbolizer, struct profile *profile, size_t first,
                          const struct name_source *sources, enum name_detail detail,
                          struct progress *progress)
{
    struct naming naming = {.symbolizer = symbolizer, .profile = profile};

    profile->nameless = NAMELESS_BY_FUNCTION;
    symbolizer->kallsyms.fresh = false;
    for (size_t i = first; i < profile->locations.count; i++) {
        struct profile_location *location = &profile->locations.items[i];

        if (detail == NAMES_SOURCE &&
            !progress_step(progress, "naming frames", i, profile->locations.count))
            detail = NAMES_SYMBOLS;
        name_location(&naming, &sources[location->module], detail, progress, location);
    }

    map_deinit(&symbolizer->learnt);
    map_deinit(&naming.texts);
    map_deinit(&naming.owners);
    map_deinit(&naming.refreshed);
}
