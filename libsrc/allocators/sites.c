#include "allocators/sites.h"

#include "allocators/fingerprints.h"
#include "allocators/heap_destroy.h"
#include "allocators/inlined.h"
#include "allocators/known.h"
#include "allocators/library_name.h"
#include "allocators/placement.h"
#include "allocators/rust.h"
#include "arch/arch.h"
#include "base/text.h"
#include "symbols/demangle.h"

/* A function that may need a site. */
struct candidate {
    struct site site;
    bool is_operator; /* new or delete, by no other name */
};

struct search {
    struct module *module;
    struct module_sites *found;
    VEC(struct candidate) candidates;
    struct map addresses; /* to the index of the candidate */
    size_t custom;        /* the index of the one being looked for */
    const struct site_request *request;
};

enum {
    MOST_FUNCTIONS = 4096,
    MOST_CUSTOMS = 64,
    MOST_DWARF_ENTRIES = 10 << 20, /* for a module; they take about a second to read */
};

static void add_problem(struct search *search, const char *function, const char *problem)
{
    AUTO_FREE char *line =
        xasprintf("%.200s in %s %s", function, base_name(search->module->path), problem);

    vec_push(&search->found->problems, text_safe(line));
}

static void set_uncounted(struct search *search, const char *what, const char *why)
{
    AUTO_FREE char *line = xasprintf("%s in %s %s", what, base_name(search->module->path), why);

    search->found->uncounted = text_safe(line);
}

static void add_candidate(struct search *search, const struct function_symbol *symbol,
                          struct candidate candidate)
{
    bool added;

    /* Its name has its package's in it. The C functions of a Go program run on a fixed stack. */
    if (search->found->is_go && strchr(symbol->name, '.')) {
        add_problem(search, symbol->name,
                    "is not traced: it is a Go function, whose stack can move; use Go's own pprof");
        return;
    }
    uint64_t *index = map_insert(&search->addresses, symbol->address, &added);

    if (added) {
        *index = search->candidates.count;
        candidate.site.name = symbol->name;
        candidate.site.address = symbol->address;
        candidate.site.end_address = symbol->address + symbol->size;
        vec_push(&search->candidates, candidate);
        return;
    }
    search->candidates.items[*index].is_operator &= candidate.is_operator;
}

static void add_known(struct search *search, const struct known_function *function, bool wrapped)
{
    const struct entry_point *entry = function->entry;
    struct site site = {
        .role = entry->role,
        .end = entry->role == SITE_FREE ? END_NONE
               : entry->throws          ? END_AT_EXITS
                                        : END_RETURN,
        .size = entry->size,
        .count = entry->count,
        .pointer = entry->pointer,
        .wrapped = wrapped && function->has_wrapper,
    };

    add_candidate(search, &function->symbol, (struct candidate){site, entry->family == FAMILY_CXX});
}

static void add_custom(const struct function_symbol *symbol, void *context)
{
    struct search *search = context;
    const struct custom_allocator *custom = &search->request->customs[search->custom];
    struct site site = {
        .role = custom->role,
        .end = custom->role == SITE_FREE ? END_NONE : END_AT_EXITS,
        .size = custom->size,
        .count = custom->count,
        .pointer = custom->pointer,
        .pool = true,
    };

    search->found->customs_found |= 1ULL << search->custom;
    if (strcmp(symbol->name, custom->name) != 0 && !symbol_keeps_arguments(symbol->name))
        add_problem(search, symbol->name,
                    "is not traced: the compiler changed this copy's arguments; give it an "
                    "--allocator of its own, or mark the function __attribute__((noipa))");
    else
        add_candidate(search, symbol, (struct candidate){site, false});
}

static void check_customs(struct search *search, struct symbolizer *symbolizer)
{
    /* Half is held back in shares, so that each function has some for its own unit. */
    long entries_left = MOST_DWARF_ENTRIES / 2;
    size_t checked = 0;

    vec_each (candidate, &search->candidates) {
        if (!candidate->site.pool || checked++ >= MOST_CUSTOMS)
            continue;
        entries_left += MOST_DWARF_ENTRIES / 2 / MOST_CUSTOMS;
        if (function_is_inlined(symbolizer, search->module, candidate->site.address,
                                &search->addresses, &entries_left))
            add_problem(search, candidate->site.name,
                        "has been inlined into some callers, whose calls are missed; mark it "
                        "__attribute__((noipa)), or noinline with clang");
    }
}

static void add_site(struct search *search, struct placement *placement, struct site site)
{
    struct code *code = &placement->code;
    struct instruction first;

    if (search->found->sites.count >= MOST_FUNCTIONS)
        add_problem(search, site.name, "is not traced: too many functions have such names");
    else if (!code_decode(code, site.address, &first) ||
             (extents_find(&code->extents, site.address) &&
              !code_is_boundary(code, site.address)) ||
             !module_offset_of(search->module, site.address, &site.offset))
        add_problem(search, site.name, "is not traced: its symbol points at no instruction");
    else if (first.refused)
        add_problem(search, site.name,
                    "is not traced: the kernel cannot probe its first instruction");
    else {
        *map_insert(&placement->entries, site.address, NULL) = search->found->sites.count;
        vec_push(&search->found->sites, site);
    }
}

/*
 * The C++ runtime's operators end in malloc and free. A program's own are left alone too, unless
 * they surely do not: the compiler may have inlined some calls, which malloc still sees.
 */
static bool operators_need_sites(struct search *search, struct placement *placement)
{
    vec_each (candidate, &search->candidates)
        if (candidate->is_operator && candidate->site.end == END_AT_EXITS &&
            placement_is_self_made(placement, candidate->site.address))
            return true;
    return false;
}

static void choose_sites(struct search *search, struct placement *placement, bool has_own_heap)
{
    AUTO_VEC VEC(struct site) needed = {0};

    vec_each (candidate, &search->candidates)
        if (!candidate->is_operator)
            add_site(search, placement, candidate->site);
    if (has_own_heap || operators_need_sites(search, placement))
        vec_each (candidate, &search->candidates)
            if (candidate->is_operator)
                add_site(search, placement, candidate->site);

    vec_each (site, &search->found->sites) {
        const struct candidate *candidate =
            &search->candidates.items[*map_find(&search->addresses, site->address)];
        /* glibc's reallocarray checks its product, and goes on to realloc. */
        bool is_in_libc = !has_own_heap && site->role == SITE_RESIZE && site->count;
        bool by_call = candidate->is_operator && site->role != SITE_FREE;

        if (site->pool || !(is_in_libc || placement_forwards(placement, site, by_call)))
            vec_push(&needed, *site);
    }
    search->found->sites.count = 0;
    map_deinit(&placement->entries);
    vec_each (site, &needed)
        add_site(search, placement, *site);
}

static void place_sites(struct search *search, struct symbolizer *symbolizer, bool has_own_heap)
{
    struct module_sites *found = search->found;
    struct placement placement = {.found = found,
                                  .standard = search->request->standard,
                                  .no_return_probes = search->request->no_return_probes};

    if (!placement_read_code(&placement, symbolizer, search->module)) {
        add_problem(search, search->candidates.items[0].site.name,
                    "is not traced: only " ARCH_NAME " code is supported");
        found->allocator = NULL;
        return;
    }
    choose_sites(search, &placement, has_own_heap);
    size_t entries = found->sites.count;

    if (placement.no_return_probes)
        placement_avoid_return_probes(&placement);
    /* A slide would not keep track of xallocx's third argument. */
    vec_each (site, &found->sites)
        if (site->role != SITE_RESIZE_IN_PLACE)
            placement_slide(&placement, site);
    for (size_t i = 0; i < entries; i++)
        if (found->sites.items[i].end == END_AT_EXITS && !placement_add_exits(&placement, i))
            add_problem(search, found->sites.items[i].name,
                        "may return by a path that cannot be probed safely, and such calls are "
                        "missed; name the function that it ends in with --allocator");
    map_deinit(&placement.entries);
    code_deinit(&placement.code);
}

static void find_known(struct search *search, struct symbolizer *symbolizer,
                       struct known_functions *known)
{
    const char *prefix = search->request->prefix;

    known_functions_find(symbolizer, search->module, prefix, false, known);

    struct fingerprints prints =
        fingerprints_find(search->module, known->allocator || (prefix && *prefix));

    if (prints.allocator) {
        vec_deinit(&known->functions);
        known_functions_find(symbolizer, search->module, prefix, true, known);
    }

    const char *problem = rust_allocator_find(symbolizer, search->module, known);

    if (problem)
        add_problem(search, "Rust's global allocator", problem);
    else if (prints.allocator && !known->allocator)
        set_uncounted(search, prints.allocator,
                      "is not traced: its functions have no names that memscope knows; install "
                      "the debug file, keep the symbols, give --symbols-prefix, or link the "
                      "allocator as a shared library");
    else if (prints.destroys_heaps ||
             (known->allocator && strcmp(known->allocator, "mimalloc") == 0 &&
              module_destroys_heaps(symbolizer, search->module)))
        set_uncounted(search, "mi_heap_destroy",
                      "frees blocks with no call for each, so they stay live in the profile; look "
                      "at --metric alloc, or free each block and call mi_heap_delete");
}

void sites_find(struct symbolizer *symbolizer, struct module *module,
                const struct site_request *request, struct module_sites *found)
{
    struct search search = {.module = module, .found = found, .request = request};
    struct known_functions known = {0};

    *found = (struct module_sites){.is_go = module_is_go(module)};
    found->is_our_library = !strcmp(base_name(module->path), LIBRARY_NAME);
    if (found->is_our_library)
        return;
    if (request->standard)
        find_known(&search, symbolizer, &known);
    found->allocator = known.allocator;
    vec_each (function, &known.functions)
        add_known(&search, function, known.wrapped);
    for (; search.custom < request->custom_count && search.custom < MOST_CUSTOMS; search.custom++)
        symbolizer_find_function(symbolizer, module, request->customs[search.custom].name,
                                 add_custom, &search);
    check_customs(&search, symbolizer);
    if (search.candidates.count)
        place_sites(&search, symbolizer, known.allocator && !known.is_libc_heap);
    vec_deinit(&known.functions);
    vec_deinit(&search.candidates);
    found->entry_points = search.addresses;
}

void module_sites_deinit(struct module_sites *found)
{
    vec_each (problem, &found->problems)
        free(*problem);
    free(TAKE(found->uncounted));
    vec_deinit(&found->problems);
    vec_deinit(&found->sites);
    map_deinit(&found->entry_points);
}
