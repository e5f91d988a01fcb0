#include "capture/tail_chains.h"

#include <fnmatch.h>
#include <zlib.h>

#include "allocators/known.h"

enum {
    MOST_VISITS = 256, /* of exits, for one chain */
    COLD_PIECE = 4096, /* how far a nameless piece is taken to go on past a call in it */
};

struct chain_search {
    struct chain_finder *finder;
    struct placed_function inner; /* has no file if it is the allocator */
    struct placed_frame inner_frame;
    int visits_left;
};

/* What a call or a jump leads to. */
struct step {
    struct placed_function function;
    const char *name;
    bool is_allocator;
};

void chain_finder_deinit(struct chain_finder *finder)
{
    map_each (entry, &finder->exits) {
        struct function_exits *exits = (struct function_exits *)entry->value;

        vec_deinit(&exits->all);
        free(exits);
    }
    map_deinit(&finder->exits);
    vec_deinit(&finder->exported);
    map_deinit(&finder->by_name);
}

static struct image *image_of(struct chain_finder *finder, const struct mapped_file *file)
{
    return symbolizer_image(finder->namer, file->source.module);
}

static struct annotated_code *code_of(struct chain_finder *finder, const struct mapped_file *file)
{
    return typer_code(finder->typer, image_of(finder, file));
}

static uint64_t hash_name(const char *name)
{
    size_t length = strlen(name);

    return (uint64_t)length << 32 | crc32(0, (const unsigned char *)name, length);
}

static void add_export(struct chain_finder *finder, struct placed_function function)
{
    bool added;
    uint64_t *index = map_insert(&finder->by_name, hash_name(function.symbol->name), &added);

    if (added) {
        *index = finder->exported.count;
        vec_push(&finder->exported, function);
    }
    struct placed_function *known = &finder->exported.items[*index];

    if (known->symbol && (known->file != function.file || function.symbol->resolver ||
                          known->symbol->address != function.symbol->address))
        known->symbol = NULL;
}

/* Only a name that has one definition tells what the loader has bound it to. */
static struct placed_function find_export(struct chain_finder *finder, const char *name)
{
    if (!finder->exported.count)
        vec_each (file, &finder->raw->files)
            vec_each (symbol, &image_own_symbols(image_of(finder, file))->symbols)
                if (symbol->exported)
                    add_export(finder, (struct placed_function){file, symbol});
    const uint64_t *index = map_find(&finder->by_name, hash_name(name));
    struct placed_function none = {0}, found = index ? finder->exported.items[*index] : none;

    return found.symbol && strcmp(found.symbol->name, name) == 0 ? found : none;
}

static bool matches_any(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, 0))
        patterns++;
    return *patterns;
}

static bool names_an_allocator(const char *name)
{
    static const char *const rust_shims[] = {"*__rust_*alloc*", "*__rdl_*", "*__rg_*", NULL};

    return entry_point_named(name) || (strstr(name, "__r") && matches_any(name, rust_shims));
}

/* What a linker adds to reach a distant or imported function is no function of the program's. */
static bool is_linker_stub(const char *name)
{
    static const char *const stubs[] = {"__*_veneer*", "__*Thunk_*", "*$thunk*", "*$plt*", NULL};

    return matches_any(name, stubs);
}

static struct step step_to(struct chain_finder *finder, const struct mapped_file *from,
                           struct transfer to)
{
    struct step step = {{from, to.function}, to.function ? to.function->name : to.import, false};

    step.is_allocator = step.name && names_an_allocator(step.name);
    if (to.import && !step.is_allocator)
        step.function = find_export(finder, to.import);
    if (step.function.symbol)
        step.is_allocator |=
            map_find(&step.function.file->entry_points, step.function.symbol->address) != NULL;
    if (step.function.symbol &&
        (step.function.file->source.has_no_types || is_linker_stub(step.name)))
        step.function.symbol = NULL;
    return step;
}

static const struct function_exits *exits_of(struct chain_finder *finder,
                                             struct placed_function function)
{
    uint64_t *known = map_insert(&finder->exits, (uintptr_t)function.symbol, NULL);

    if (!*known) {
        struct function_exits exits = exits_find(code_of(finder, function.file), function.symbol);

        *known = (uintptr_t)xmemdup(&exits, sizeof(exits));
    }
    return (const struct function_exits *)*known;
}

static bool is_inner(const struct chain_search *search, struct placed_function function)
{
    return search->inner.symbol && function.file == search->inner.file &&
           is_same_function(function.symbol, search->inner.symbol);
}

/* False only if it surely does not. */
static bool may_lead_to_inner(struct chain_search *search, struct step step, int depth)
{
    const struct entry_point *entry = step.is_allocator ? entry_point_named(step.name) : NULL;

    search->visits_left--;
    if (step.is_allocator)
        return search->inner.file || !entry || entry->role != SITE_FREE;
    if (!step.function.symbol || is_inner(search, step.function) || depth == LONGEST_CHAIN ||
        search->visits_left < 0)
        return true;
    const struct function_exits *exits = exits_of(search->finder, step.function);

    vec_each (way, &exits->all)
        if (may_lead_to_inner(search, step_to(search->finder, step.function.file, way->to),
                              depth + 1))
            return true;
    return !exits->is_whole;
}

/* In a stripped file, the inner frame may be the function itself, in its .cold piece. */
static bool may_be_own_piece(const struct chain_search *search, const struct mapped_file *file,
                             const struct function_exit *way)
{
    return search->inner.file == file && !search->inner.symbol && way->destination &&
           way->destination >= search->inner_frame.function_start &&
           way->destination < search->inner_frame.return_address + COLD_PIECE &&
           way->may_keep_frame;
}

/* Adds the function if it can have left by a tail call. Gives where it went, if that is certain. */
static struct step add_link(struct chain_search *search, struct placed_function function,
                            struct chain *chain)
{
    const struct function_exits *exits = exits_of(search->finder, function);
    struct chain_link link = {.function = function};
    struct step next = {0}, none = {0};
    size_t ways = 0;

    vec_each (way, &exits->all) {
        struct step step = step_to(search->finder, function.file, way->to);

        if (may_be_own_piece(search, function.file, way))
            return none;
        if (!may_lead_to_inner(search, step, 0))
            continue;
        ways++;
        next = step;
        link.jump = way->address;
    }
    if (!ways)
        return none;
    if (ways > 1 || !exits->is_whole) {
        next = none;
        link.jump = 0;
    }
    link.next = next.name;
    chain->links[chain->count++] = link;
    return next;
}

struct chain chain_find(struct chain_finder *finder, struct placed_frame outer,
                        struct placed_frame inner)
{
    struct chain_search search = {finder, {inner.file, NULL}, inner, MOST_VISITS};
    struct annotated_code *code = code_of(finder, outer.file);
    struct chain chain = {0};
    struct instruction call;

    if (inner.file == outer.file && inner.function_start &&
        code_calls_directly(&code->instructions, outer.return_address, inner.function_start))
        return chain;
    if (!code_decode_call(&code->instructions, outer.return_address, &call))
        return chain;
    struct transfer to = transfer_of(code, &call);

    if (inner.file)
        search.inner.symbol =
            image_symbol_at(image_of(finder, inner.file), inner.return_address - 1);
    if (search.inner.symbol &&
        (to.function == search.inner.symbol || is_linker_stub(search.inner.symbol->name) ||
         (to.import && !strcmp(to.import, search.inner.symbol->name))))
        return chain;
    for (struct step step = step_to(finder, outer.file, to);
         step.function.symbol && !step.is_allocator && !is_inner(&search, step.function) &&
         chain.count < LONGEST_CHAIN;)
        step = add_link(&search, step.function, &chain);
    return chain;
}
