#include "allocators/rust.h"

#include "allocators/fingerprints.h"
#include "allocators/placement.h"
#include "disasm/control_flow.h"
#include "elf/dynamic.h"

/* Older releases of rustc reach the __rg_ functions through __rust_ ones that only jump there. */
static const struct entry_point rows[] = {
    {"__rust_alloc", FAMILY_RUST, SITE_ALLOC, .size = 1},
    {"__rust_alloc_zeroed", FAMILY_RUST, SITE_ALLOC, .size = 1},
    {"__rust_realloc", FAMILY_RUST, SITE_RESIZE, .size = 4, .pointer = 1},
    {"__rust_dealloc", FAMILY_RUST, SITE_FREE, .pointer = 1},
    {"__rg_alloc", FAMILY_RUST, SITE_ALLOC, .size = 1},
    {"__rg_alloc_zeroed", FAMILY_RUST, SITE_ALLOC, .size = 1},
    {"__rg_realloc", FAMILY_RUST, SITE_RESIZE, .size = 4, .pointer = 1},
    {"__rg_dealloc", FAMILY_RUST, SITE_FREE, .pointer = 1},
};

enum {
    FUNCTIONS = 4, /* of each of the two sets above */
};

/* What a function is to the search for where an allocator gets its memory. */
enum part {
    PART_HEAP = 1, /* a known allocator's */
    PART_METHOD,   /* of the trait GlobalAlloc */
    PART_ASIDE,    /* a panic or a thread's set-up, which may call malloc for ends of its own */
};

struct search {
    VEC(struct known_function) functions;
    VEC(uint64_t) growers; /* the copies of the function by which every Vec grows */
    struct map parts;      /* by address */
    bool has_default;      /* the allocator of a program that declares none, which calls malloc */
    bool reaches_heap, calls_method;
};

/* Current releases mangle the names as items of a crate __rustc: "_RNvCs..._7___rustc12___NAME". */
static const char *plain_name(const char *symbol)
{
    const char *item = strncmp(symbol, "_RNv", 4) ? NULL : strstr(symbol, "7___rustc");

    if (!item)
        return symbol;
    item += strlen("7___rustc");
    item += strspn(item, "0123456789");
    return item + (*item == '_');
}

static void find_entry_points(const struct function_symbol *symbol, void *context)
{
    struct search *search = context;
    const char *name = plain_name(symbol->name);

    search->has_default |= !strcmp(name, "__rdl_alloc");
    if (strstr(name, "5alloc7raw_vec") && strstr(name, "11finish_grow"))
        vec_push(&search->growers, symbol->address);
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        if (!strcmp(name, rows[i].name))
            vec_push(&search->functions, {.symbol = *symbol, .entry = &rows[i]});
}

static void find_parts(const struct function_symbol *symbol, void *context)
{
    static const char *const asides[] = {"panic", "_fail", "alloc_error", "3fmt", "thread"};
    struct search *search = context;

    if (strstr(symbol->name, "GlobalAlloc")) {
        *map_insert(&search->parts, symbol->address, NULL) = PART_METHOD;
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(asides); i++)
        if (strstr(symbol->name, asides[i]))
            *map_insert(&search->parts, symbol->address, NULL) = PART_ASIDE;
}

static enum part part_at(const struct search *search, uint64_t address)
{
    const uint64_t *part = address ? map_find(&search->parts, address) : NULL;

    return part ? *part : 0;
}

static bool allocates(const char *import)
{
    const struct entry_point *entry = import ? entry_point_named(import) : NULL;

    return entry && entry->role != SITE_FREE && entry->family != FAMILY_MAPPING;
}

static enum flow_choice seek_heap(const struct instruction *from, const struct destination *to,
                                  void *context)
{
    struct search *search = context;
    enum part part = part_at(search, to->address);

    (void)from;
    search->reaches_heap |= part == PART_HEAP || allocates(to->name);
    return search->reaches_heap || part == PART_ASIDE || !to->address ? FLOW_PASS : FLOW_ENTER;
}

static bool reaches_known_heap(struct search *search, struct code *code, uint64_t function)
{
    CLEANUP(flow_deinit) struct flow flow = {0};

    search->reaches_heap = false;
    flow_walk(&flow, code, function, seek_heap, search);
    /* An optimised caller may load the address first, and call through a register. */
    vec_each (slot, &flow.slots) {
        struct destination to = plt_resolve_slot(code, *slot);

        search->reaches_heap |= part_at(search, to.address) == PART_HEAP || allocates(to.name);
    }
    return search->reaches_heap;
}

/*
 * Link-time optimisation may have inlined all of the allocator. It is then judged by the code that
 * grows a Vec, which is never inlined itself. The standard library has a copy of that for its own
 * ends, which always calls malloc, so each copy must.
 */
static bool ends_in_known_heap(struct search *search, struct code *code)
{
    bool has_entry = false;

    vec_each (function, &search->functions) {
        if (function->entry->role != SITE_ALLOC)
            continue;
        if (reaches_known_heap(search, code, function->symbol.address))
            return true;
        has_entry = true;
    }
    if (has_entry || !search->growers.count)
        return false;
    vec_each (grower, &search->growers)
        if (!reaches_known_heap(search, code, *grower))
            return false;
    return true;
}

static enum flow_choice seek_method(const struct instruction *from, const struct destination *to,
                                    void *context)
{
    struct search *search = context;

    search->calls_method |=
        from->operation == OP_CALL && part_at(search, to->address) == PART_METHOD;
    return FLOW_PASS;
}

/*
 * The optimiser copies these functions into their callers in the same crate, and leaves no sign.
 * It cannot where there are both sets. It has not run if each function calls its method and then
 * returns, where a jump would do.
 */
static bool may_be_inlined(struct search *search, struct code *code)
{
    if (search->functions.count == ARRAY_SIZE(rows))
        return false;
    vec_each (function, &search->functions) {
        CLEANUP(flow_deinit) struct flow flow = {0};

        search->calls_method = false;
        flow_walk(&flow, code, function->symbol.address, seek_method, search);
        if (!search->calls_method)
            return true;
    }
    return false;
}

/*
 * For a module that has no names: whether it holds Rust's standard library, and imports
 * too little to serve it. That library has uses of its own for malloc and realloc, but the system
 * allocator needs posix_memalign as well, for any alignment that it may be asked for.
 */
static bool hides_its_allocator(const struct module *module)
{
    struct dynamic dynamic;
    bool unwinds = false;
    GElf_Sym symbol;

    dynamic_read(&dynamic, module);
    for (int i = 0; gelf_getsym(dynamic.symbols, i, &symbol); i++) {
        const char *name = symbol.st_shndx == SHN_UNDEF ? dynamic_name(&dynamic, &symbol) : NULL;

        if (name && strcmp(name, "posix_memalign") == 0)
            return false;
        unwinds |= name && !strcmp(name, "_Unwind_Backtrace");
    }
    /* The standard library imports that function, and reads this variable. */
    return unwinds && module_has_text(module, "RUST_BACKTRACE");
}

static const char *study_code(struct search *search, struct symbolizer *symbolizer,
                              struct module *module, struct known_functions *known)
{
    struct placement placement = {0};
    const char *problem = NULL;

    if (!placement_read_code(&placement, symbolizer, module))
        return NULL;
    symbolizer_each_function(symbolizer, module, SYMBOLS_OWN, find_parts, search);
    vec_each (function, &known->functions)
        if (function->entry->family != FAMILY_MAPPING)
            *map_insert(&search->parts, function->symbol.address, NULL) = PART_HEAP;

    bool is_own = !ends_in_known_heap(search, &placement.code);

    if (is_own && search->functions.count < FUNCTIONS) {
        /* Link-time optimisation has been at work, and may have changed the others' arguments. */
        problem = "is not traced: it has been inlined; build without LTO";
    } else if (is_own) {
        if (may_be_inlined(search, &placement.code))
            problem = "may have been inlined into some callers, whose calls are missed; build the "
                      "crate that declares it with opt-level 0";
        vec_each (function, &search->functions)
            vec_push(&known->functions, *function);
        known->allocator = known->allocator ?: "Rust's global allocator";
    }
    code_deinit(&placement.code);
    return problem;
}

const char *rust_allocator_find(struct symbolizer *symbolizer, struct module *module,
                                struct known_functions *known)
{
    struct search search = {0};
    const char *problem = NULL;

    if (known->has_rust_names)
        symbolizer_each_function(symbolizer, module, SYMBOLS_OWN, find_entry_points, &search);
    if ((search.functions.count || search.growers.count) && !search.has_default)
        problem = study_code(&search, symbolizer, module, known);
    else if (!search.has_default && !known->allocator && hides_its_allocator(module))
        problem = "is not traced: it has been inlined or stripped of its names; build without LTO, "
                  "and keep the symbols";
    vec_deinit(&search.functions);
    vec_deinit(&search.growers);
    map_deinit(&search.parts);
    return problem;
}
