#include "symbols/folded.h"

#include "base/text.h"
#include "profile/location.h"
#include "symbols/debug_info.h"
#include "symbols/demangle.h"
#include "symbols/image.h"

/* The functions that share some code. */
struct fold {
    symbol_list symbols;
    text_id label; /* for a frame that may be any of them */
};

struct unfolding {
    struct symbolizer *symbolizer;
    struct profile *profile;
    const struct name_source *sources;
    VEC(struct fold) folds;
    struct map by_symbol; /* struct symbol * to 1 + an index into `folds`, or 0 */
    uint32_t *fold_at;    /* the same for each location */
    struct map libraries; /* struct image * to the answer of is_libc_or_allocator() */
    struct map by_caller; /* a location and its caller's to the location that replaces it */
    struct map by_choice; /* the same for a location and one of its symbols */
};

static struct image *image_at(const struct unfolding *unfolding,
                              const struct profile_location *location)
{
    const struct profile *profile = unfolding->profile;

    return profile->modules.items[location->module].origin == MODULE_FILE &&
                   unfolding->sources[location->module].module
               ? symbolizer_image(unfolding->symbolizer,
                                  unfolding->sources[location->module].module)
               : NULL;
}

static uint64_t code_address(const struct profile_location *location)
{
    return location->module_address - !location->interrupted;
}

/* 0 if all read the same, as overloads and the copies of one generic function in Rust do. */
static text_id label_of(struct profile *profile, const symbol_list *symbols)
{
    struct pool names = {0};
    AUTO_FREE char *label = NULL;
    AUTO_FREE char *first = demangle_function(symbols->items[0]->name);

    pool_add_text(&names, first);
    for (size_t i = 1; i < symbols->count; i++) {
        AUTO_FREE char *name = demangle_function(symbols->items[i]->name);

        pool_add_text(&names, name);
    }
    size_t others = pool_count(&names) - 1;

    /* An allocator's operators are aliases of its other functions, and views know them by name. */
    if (others && strncmp(first, "operator ", strlen("operator ")) != 0)
        label = others == 1 ? xasprintf("%s [or %s]", first, pool_text(&names, 1))
                            : xasprintf("%s [or %zu others]", first, others);
    pool_deinit(&names);
    return profile_intern(profile, label);
}

/* These have many aliases that look like functions of their own: nftw64, cfree, tc_malloc. */
static bool is_libc_or_allocator(struct unfolding *unfolding, struct image *image)
{
    bool added;
    uint64_t *answer = map_insert(&unfolding->libraries, (uintptr_t)image, &added);

    if (added && strncmp(base_name(image->module->path), "lib", 3) == 0)
        vec_each (symbol, &image_own_symbols(image)->symbols)
            *answer |= symbol->global && strcmp(symbol->name, "malloc") == 0;
    return *answer;
}

static bool is_symbol_of(const struct symbol *symbol, Dwarf_Die *function)
{
    AUTO_FREE char *stem = symbol_stem(symbol->name);

    return strcmp(stem, die_linkage_name(function) ?: die_name(function)) == 0;
}

/* Whether the unit that holds its code defines a function of that name, as it does for no alias. */
static bool has_definition(struct image *image, const struct symbol *symbol)
{
    struct debug_info *info = image_debug_info(image);
    struct scopes scopes;

    if (!info || !debug_info_scopes(info, symbol->address, &scopes))
        return false;
    die_each_child (child, &scopes.unit)
        if (dwarf_tag(&child) == DW_TAG_subprogram && !dwarf_hasattr(&child, DW_AT_declaration) &&
            is_symbol_of(symbol, &child))
            return true;
    return false;
}

/* Libraries export C functions under several strong names, as crypt and fcrypt. */
static void drop_c_aliases(struct image *image, symbol_list *symbols)
{
    size_t kept = 0;

    for (size_t i = 0; i < symbols->count; i++) {
        const struct symbol *symbol = symbols->items[i];

        if (symbol_is_mangled(symbol->name) || has_definition(image, symbol))
            symbols->items[kept++] = symbol;
        else if (i == 0)
            break;
    }
    symbols->count = kept;
}

static uint32_t find_fold(struct unfolding *unfolding, const struct profile_location *location)
{
    struct image *image = location->symbol ? image_at(unfolding, location) : NULL;
    const struct symbol *shown = image ? image_symbol_at(image, code_address(location)) : NULL;
    bool added;
    uint64_t *number = map_insert(&unfolding->by_symbol, (uintptr_t)shown, &added);

    if (!added || !shown)
        return *number;
    struct fold fold = {0};

    vec_push(&fold.symbols, shown);
    symbol_table_add_folded(image_own_symbols(image), shown, &fold.symbols);
    symbol_table_add_folded(image_stripped_symbols(image), shown, &fold.symbols);
    if (fold.symbols.count > 1 && is_libc_or_allocator(unfolding, image))
        fold.symbols.count = 1;
    if (fold.symbols.count > 1 && symbol_table_exports(image_own_symbols(image), shown->address))
        drop_c_aliases(image, &fold.symbols);
    if (fold.symbols.count > 1 && (fold.label = label_of(unfolding->profile, &fold.symbols))) {
        vec_push(&unfolding->folds, fold);
        return *number = unfolding->folds.count;
    }
    vec_deinit(&fold.symbols);
    return 0;
}

/* clang and DWARF 5 have the standard's tag, and gcc's DWARF 4 has GNU's. */
static bool is_call_site(Dwarf_Die *die, uint64_t return_address, Dwarf_Die *origin)
{
    int tag = dwarf_tag(die);
    bool is_gnu = tag == DW_TAG_GNU_call_site;
    Dwarf_Attribute value;
    Dwarf_Addr address;

    return (is_gnu || tag == DW_TAG_call_site) &&
           !dwarf_formaddr(dwarf_attr(die, is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc, &value),
                           &address) &&
           address == return_address &&
           die_follow(die, is_gnu ? DW_AT_abstract_origin : DW_AT_call_origin, origin);
}

static bool find_call_origin(struct image *image, uint64_t return_address, Dwarf_Die *origin)
{
    struct debug_info *info = image_debug_info(image);
    struct scopes scopes;

    /* The DWARF of a caller that is folded itself tells only what one of its functions calls. */
    if (!info || image_is_shared(image, return_address - 1) ||
        !debug_info_scopes(info, return_address - 1, &scopes))
        return false;
    for (size_t i = scopes.count; i--;)
        die_each_child (child, &scopes.dies[i])
            if (is_call_site(&child, return_address, origin))
                return true;
    return false;
}

/* NULL if it is not known. */
static const struct symbol *symbol_called(const struct unfolding *unfolding,
                                          const struct fold *fold,
                                          const struct profile_location *caller)
{
    struct image *image = caller && !caller->interrupted ? image_at(unfolding, caller) : NULL;
    Dwarf_Die origin;

    if (image && find_call_origin(image, caller->module_address, &origin))
        vec_each (symbol, &fold->symbols)
            if (is_symbol_of(*symbol, &origin))
                return *symbol;
    return NULL;
}

/* The lines and the inlined calls in folded code are those of just one of its functions. */
static bool has_lines_of(struct image *image, uint64_t address, const struct symbol *symbol)
{
    struct debug_info *info = image_debug_info(image);
    struct scopes scopes;

    return info && debug_info_scopes(info, address, &scopes) && scopes.count &&
           is_symbol_of(symbol, &scopes.dies[0]);
}

/* Adds a copy of the location that is in `chosen`, or if that is NULL in any of the functions. */
static uint32_t add_renamed(struct unfolding *unfolding, struct profile_location location,
                            const struct fold *fold, const struct symbol *chosen)
{
    struct profile *profile = unfolding->profile;
    uint32_t first = TAKE_LEAVING(location.first_frame, profile->frames.count);

    for (uint32_t i = 0; i < location.frame_count; i++)
        vec_push(&profile->frames, profile->frames.items[first + i]);
    if (!has_lines_of(image_at(unfolding, &location), code_address(&location),
                      chosen ?: fold->symbols.items[0]))
        location_drop_lines(profile, &location);
    struct profile_frame *holder = vec_last(&profile->frames);

    holder->function = fold->label;
    if (chosen) {
        AUTO_FREE char *whole = demangle_any_symbol(chosen->name);
        AUTO_FREE char *function = demangle_function(chosen->name);

        location.symbol = profile_intern(profile, whole);
        holder->function = profile_intern(profile, function);
        holder->mangled =
            symbol_is_mangled(chosen->name) ? profile_intern(profile, chosen->name) : 0;
    }
    vec_push(&profile->locations, location);
    return profile->locations.count - 1;
}

static uint32_t rename_for(struct unfolding *unfolding, uint32_t index, const uint32_t *caller)
{
    const struct fold *fold = &unfolding->folds.items[unfolding->fold_at[index] - 1];
    const struct profile_location *locations = unfolding->profile->locations.items;
    uint64_t *known = map_insert(&unfolding->by_caller,
                                 (uint64_t)index << 32 | (caller ? *caller : UINT32_MAX), NULL);

    if (*known)
        return *known;
    const struct symbol *chosen =
        symbol_called(unfolding, fold, caller ? &locations[*caller] : NULL);
    uint64_t *renamed =
        map_insert(&unfolding->by_choice, hash_number(index) ^ (uintptr_t)chosen, NULL);

    if (!*renamed)
        *renamed = add_renamed(unfolding, locations[index], fold, chosen);
    return *known = *renamed;
}

void folded_frames_name(struct symbolizer *symbolizer, struct profile *profile,
                        const struct name_source *sources)
{
    size_t count = profile->locations.count;
    AUTO_FREE uint32_t *fold_at = xcalloc(count + 1, sizeof(*fold_at));
    struct unfolding unfolding = {symbolizer, profile, sources, .fold_at = fold_at};

    for (size_t i = 0; i < count; i++)
        if (profile->locations.items[i].frame_count)
            fold_at[i] = find_fold(&unfolding, &profile->locations.items[i]);
    for (size_t i = 0; unfolding.folds.count && i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];

        for (uint32_t level = 0; level < stack->depth; level++) {
            uint32_t *at = &profile->stack_locations.items[stack->first + level];

            if (*at < count && fold_at[*at])
                *at = rename_for(&unfolding, *at, level + 1 < stack->depth ? at + 1 : NULL);
        }
    }
    vec_each (fold, &unfolding.folds)
        vec_deinit(&fold->symbols);
    vec_deinit(&unfolding.folds);
    map_deinit(&unfolding.by_symbol);
    map_deinit(&unfolding.libraries);
    map_deinit(&unfolding.by_caller);
    map_deinit(&unfolding.by_choice);
}
