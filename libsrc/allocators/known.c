#include "allocators/known.h"

#include "base/map.h"

#define ROW(name, family, role, ...) {#name, FAMILY_##family, SITE_##role, __VA_ARGS__},
static const struct entry_point entry_points[] = {HEAP_ENTRY_POINTS(ROW) MAPPING_ENTRY_POINTS(ROW)};
#undef ROW

/* Functions that tell what kind of module this is. */
enum landmark {
    LIBC_START,
    LOADER,
    GLIBC,
    LANDMARK_COUNT
};

static const struct {
    const char *name;
    enum landmark landmark;
} landmarks[] = {
    {"__libc_start_main", LIBC_START},
    {"_dl_debug_state", LOADER},
    {"__libc_init_first", GLIBC},
    {"gnu_get_libc_version", GLIBC},
};

/*
 * Those of jemalloc's own build, of Rust's crate for it, of rpmalloc and of snmalloc. Others are
 * learnt from a prefixed mallocx.
 */
static const char *const usual_prefixes[] = {"", "je_", "_rjem_", "rp", "sn_"};

enum {
    MOST_PREFIXES = 16,
    ENDING = 4
};

struct search {
    struct map endings; /* of the names above: most symbols need no closer look */
    VEC(struct function_symbol) candidates;
    VEC(char *) prefixes;
    bool has[LANDMARK_COUNT];
    bool is_library, has_rust_names;
};

static const struct entry_point *row_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(entry_points); i++)
        if (strcmp(entry_points[i].name, name) == 0)
            return &entry_points[i];
    return NULL;
}

const struct entry_point *entry_point_named(const char *name)
{
    const struct entry_point *entry = row_named(name);

    return entry && entry->family != FAMILY_OVERRIDE ? entry : NULL;
}

/* With allocation tokens, clang calls __alloc_token_malloc or __alloc_token_7_malloc for malloc. */
static const char *without_token(const char *name)
{
    static const char prefix[] = "__alloc_token_";

    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return name;
    name += strlen(prefix);

    size_t digits = strspn(name, "0123456789");

    return digits && name[digits] == '_' ? name + digits + 1 : name;
}

static uint32_t ending_of(const char *name)
{
    size_t length = strlen(name);
    uint32_t ending = 0;

    if (length >= ENDING)
        memcpy(&ending, name + length - ENDING, ENDING);
    return ending;
}

static void consider(const struct function_symbol *symbol, void *context)
{
    struct search *search = context;

    if (!map_find(&search->endings, ending_of(symbol->name)))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(landmarks); i++)
        if (strcmp(symbol->name, landmarks[i].name) == 0)
            search->has[landmarks[i].landmark] = true;
    search->has_rust_names |= strstr(symbol->name, "__rust_") || strstr(symbol->name, "__rdl_") ||
                              strstr(symbol->name, "__rg_");
    vec_push(&search->candidates, *symbol);
}

static bool is_program(const struct module *module)
{
    GElf_Dyn entry;

    vec_each (segment, &module->segments) {
        Elf_Data *data =
            segment->p_type == PT_DYNAMIC
                ? elf_getdata_rawchunk(module->elf, segment->p_offset, segment->p_filesz, ELF_T_DYN)
                : NULL;

        for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
            if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
                return true;
    }
    return module->header.e_type == ET_EXEC;
}

static bool has_interpreter(const struct module *module)
{
    vec_each (segment, &module->segments)
        if (segment->p_type == PT_INTERP)
            return true;
    return false;
}

static void add_prefix(struct search *search, const char *name, size_t length)
{
    vec_each (prefix, &search->prefixes)
        if (strlen(*prefix) == length && memcmp(*prefix, name, length) == 0)
            return;
    if (search->prefixes.count < MOST_PREFIXES)
        vec_push(&search->prefixes, xasprintf("%.*s", (int)length, name));
}

static void guess_prefixes(struct search *search)
{
    for (size_t i = 0; i < ARRAY_SIZE(usual_prefixes); i++)
        add_prefix(search, usual_prefixes[i], strlen(usual_prefixes[i]));
    vec_each (symbol, &search->candidates) {
        const char *tail = strstr(symbol->name, "mallocx");

        if (tail && strcmp(tail, "mallocx") == 0)
            add_prefix(search, symbol->name, tail - symbol->name);
    }
}

/* A prefix goes before the names of C and jemalloc; of the other rows, it chooses some. */
static void match(const struct search *search, const char *prefix, struct known_functions *matched)
{
    size_t length = strlen(prefix);

    vec_each (symbol, &search->candidates) {
        if (strncmp(symbol->name, prefix, length) != 0)
            continue;
        const char *name = without_token(symbol->name);
        const struct entry_point *entry = row_named(name) ?: row_named(symbol->name + length);

        if (entry)
            vec_push(&matched->functions,
                     {*symbol, entry,
                      !strcmp(symbol->name, entry->name) && entry->family != FAMILY_MAPPING});
    }
}

/* Any program may have a tc_new or a mi_free of its own, so one name proves nothing. */
static void recognise(const struct known_functions *matched, bool present[FAMILY_COUNT])
{
    bool allocates[FAMILY_COUNT] = {0}, frees[FAMILY_COUNT] = {0};

    vec_each (function, &matched->functions) {
        const struct entry_point *entry = function->entry;

        allocates[entry->family] |=
            entry->role == SITE_ALLOC &&
            (strcasestr(entry->name, "malloc") || strstr(entry->name, "calloc"));
        frees[entry->family] |= entry->role == SITE_FREE;
    }
    present[FAMILY_JEMALLOC] = allocates[FAMILY_JEMALLOC];
    present[FAMILY_C] = allocates[FAMILY_C] || allocates[FAMILY_JEMALLOC];
    present[FAMILY_TCMALLOC] = allocates[FAMILY_TCMALLOC] && frees[FAMILY_TCMALLOC];
    present[FAMILY_MIMALLOC] = allocates[FAMILY_MIMALLOC] && frees[FAMILY_MIMALLOC];
    present[FAMILY_OVERRIDE] = present[FAMILY_MIMALLOC];
    present[FAMILY_TBB] = allocates[FAMILY_TBB] && frees[FAMILY_TBB];
    present[FAMILY_CXX] = true;
}

static const char *heap_name(const bool present[FAMILY_COUNT], const char *prefix)
{
    if (present[FAMILY_TCMALLOC])
        return "tcmalloc";
    if (present[FAMILY_MIMALLOC])
        return "mimalloc";
    if (present[FAMILY_TBB] && !present[FAMILY_C])
        return "tbbmalloc";
    if (present[FAMILY_JEMALLOC] || (present[FAMILY_C] && strstr(prefix, "je")))
        return "jemalloc";
    return present[FAMILY_C] ? "custom malloc" : NULL;
}

static void collect(const struct search *search, const char *prefix, bool chosen,
                    struct known_functions *known)
{
    struct known_functions matched = {0};
    bool present[FAMILY_COUNT] = {0};

    match(search, prefix, &matched);
    recognise(&matched, present);
    const char *name = heap_name(present, prefix);

    /* tcmalloc has an mmap of its own, which goes straight to the kernel. */
    present[FAMILY_MAPPING] = name || search->has[LIBC_START];
    vec_each (function, &matched.functions) {
        enum family family = function->entry->family;

        /* Other allocators have taken up sdallocx. */
        if (chosen || present[family == FAMILY_JEMALLOC ? FAMILY_C : family])
            vec_push(&known->functions, *function);
    }
    vec_deinit(&matched.functions);
    if (!name)
        return;
    bool is_plain = !*prefix && !present[FAMILY_JEMALLOC] && !present[FAMILY_TCMALLOC] &&
                    !present[FAMILY_MIMALLOC];

    known->is_libc_heap = is_plain && search->has[LIBC_START];
    known->allocator = !known->is_libc_heap ? name : search->has[GLIBC] ? "glibc" : "musl";
}

static int by_row(const void *a, const void *b)
{
    const struct known_function *first = a, *second = b;

    return COMPARE(first->entry, second->entry) ?: COMPARE(second->has_wrapper, first->has_wrapper)
               ?: COMPARE(first->symbol.address, second->symbol.address);
}

void known_functions_find(struct symbolizer *symbolizer, struct module *module, const char *prefix,
                          bool is_stripped, struct known_functions *known)
{
    struct search search = {.is_library = !is_program(module)};
    bool chosen = prefix && *prefix;
    /* Finding a debug file takes time, so it is left to where nothing else can help. */
    bool needs_debug = chosen || is_stripped || (!search.is_library && !has_interpreter(module));

    *known = (struct known_functions){0};
    for (size_t i = 0; i < ARRAY_SIZE(entry_points); i++)
        map_insert(&search.endings, ending_of(entry_points[i].name), NULL);
    for (size_t i = 0; i < ARRAY_SIZE(landmarks); i++)
        map_insert(&search.endings, ending_of(landmarks[i].name), NULL);
    symbolizer_each_function(symbolizer, module, needs_debug ? SYMBOLS_DEBUG : SYMBOLS_OWN,
                             consider, &search);
    if (chosen)
        add_prefix(&search, prefix, strlen(prefix));
    else if (!search.has[LOADER] || search.has[LIBC_START])
        guess_prefixes(&search);
    vec_each (each, &search.prefixes) {
        collect(&search, *each, chosen, known);
        free(*each);
    }
    vec_sort(&known->functions, by_row);
    known->has_rust_names = search.has_rust_names;
    vec_each (function, &known->functions)
        known->wrapped |= search.is_library && function->symbol.global && function->has_wrapper &&
                          strcmp(function->symbol.name, function->entry->name) == 0;
    vec_deinit(&search.prefixes);
    vec_deinit(&search.candidates);
    map_deinit(&search.endings);
}
