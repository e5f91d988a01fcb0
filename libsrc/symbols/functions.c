/* The part of symbolizer.h that goes from names to addresses. */
#include <ctype.h>
#include <sys/param.h>

#include "symbols/demangle.h"
#include "symbols/symbolizer_state.h"

struct search {
    const char *text;
    char *word; /* what the symbol of a match must hold, mangled or not */
    struct pool seen;
    void (*visit_symbol)(const struct function_symbol *symbol, void *context);
    void (*visit_name)(const char *name, void *context);
    void *context;
};

/* The tables repeat each other. `seen` has the symbols visited, by address and then name. */
static bool is_new(struct map *seen, const struct symbol *symbol)
{
    uint64_t key = hash_number(symbol->address);
    bool added;
    uint64_t *name = map_insert(seen, key, &added);

    if (!added && strcmp((const char *)*name, symbol->name) != 0) {
        for (const char *c = symbol->name; *c; c++)
            key = hash_number(key ^ *c);
        name = map_insert(seen, key, &added);
    }
    if (added)
        *name = (uintptr_t)symbol->name;
    return added;
}

static void visit_table(const struct symbol_table *table, struct map *seen,
                        void (*visit)(const struct function_symbol *symbol, void *context),
                        void *context)
{
    vec_each (symbol, &table->symbols)
        if (!symbol->resolver && is_new(seen, symbol))
            visit(&(struct function_symbol){symbol->name, symbol->address, symbol->size,
                                            symbol->global},
                  context);
}

void symbolizer_each_function(struct symbolizer *symbolizer, struct module *module,
                              enum symbol_reach reach,
                              void (*visit)(const struct function_symbol *symbol, void *context),
                              void *context)
{
    struct image *image = symbolizer_image(symbolizer, module);
    struct map seen = {0};

    visit_table(image_own_symbols(image), &seen, visit, context);
    if (reach == SYMBOLS_DEBUG)
        visit_table(image_stripped_symbols(image), &seen, visit, context);
    map_deinit(&seen);
}

/* "f[abi:cxx11](int)" is "f(int)" in the source. */
static char *without_abi_tags(char *name)
{
    for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
    return name;
}

enum {
    SPELLINGS = 3
};

static void spell(const char *symbol, char *spellings[SPELLINGS])
{
    spellings[0] = symbol_stem(symbol);
    spellings[1] = without_abi_tags(demangle_function(spellings[0]));
    spellings[2] = without_abi_tags(demangle_symbol(spellings[0]));
}

static bool equal_but_for_spaces(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " ");
        b += strspn(b, " ");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* The first word of a name is in its symbol as it stands, unless mangling abbreviates it. */
static char *first_word(const char *name)
{
    static const char *const abbreviated[] = {"std", "operator"};
    size_t length = 0;

    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    for (size_t i = 0; i < ARRAY_SIZE(abbreviated); i++)
        if (strncmp(name, abbreviated[i], MIN(strlen(name), strlen(abbreviated[i]))) == 0)
            return xstrdup("");
    return xasprintf("%.*s", name[length] == ' ' ? 0 : (int)length, name);
}

static void match(const struct function_symbol *symbol, void *context)
{
    struct search *search = context;
    char *spellings[SPELLINGS];
    bool found = false;

    if (!strstr(symbol->name, search->word) || !symbol_is_entry(symbol->name))
        return;
    spell(symbol->name, spellings);
    for (size_t i = 0; i < SPELLINGS; i++) {
        found |= equal_but_for_spaces(spellings[i], search->text);
        free(spellings[i]);
    }
    if (found || strcmp(symbol->name, search->text) == 0)
        pool_add(&search->seen, &symbol->address, sizeof(symbol->address), &found);
    if (found)
        search->visit_symbol(symbol, search->context);
}

static void complete(const struct function_symbol *symbol, void *context)
{
    struct search *search = context;
    char *spellings[SPELLINGS];
    bool offered = false;

    if (!strstr(symbol->name, search->word) || !symbol_is_entry(symbol->name))
        return;
    spell(symbol->name, spellings);
    /* One spelling of each function is enough: the plainest that fits. */
    for (size_t i = 1; i <= SPELLINGS; i++) {
        AUTO_FREE char *name = spellings[i % SPELLINGS];
        bool added;

        if (offered || strncmp(name, search->text, strlen(search->text)) != 0)
            continue;
        offered = true;
        pool_add(&search->seen, name, strlen(name), &added);
        if (added)
            search->visit_name(name, search->context);
    }
}

static void run_search(struct symbolizer *symbolizer, struct module *module, struct search search)
{
    AUTO_FREE char *text = without_abi_tags(xstrdup(search.text));

    search.text = text;
    search.word = first_word(text);
    symbolizer_each_function(symbolizer, module, SYMBOLS_DEBUG,
                             search.visit_name ? complete : match, &search);
    pool_deinit(&search.seen);
    free(search.word);
}

void symbolizer_find_function(struct symbolizer *symbolizer, struct module *module,
                              const char *name,
                              void (*visit)(const struct function_symbol *symbol, void *context),
                              void *context)
{
    run_search(symbolizer, module,
               (struct search){.text = name, .visit_symbol = visit, .context = context});
}

void symbolizer_complete_function(struct symbolizer *symbolizer, struct module *module,
                                  const char *prefix,
                                  void (*visit)(const char *name, void *context), void *context)
{
    run_search(symbolizer, module,
               (struct search){.text = prefix, .visit_name = visit, .context = context});
}
