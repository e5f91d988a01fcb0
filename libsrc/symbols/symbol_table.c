#include "symbols/symbol_table.h"

#include <sys/param.h>

#include "elf/dynamic.h"
#include "symbols/demangle.h"

enum {
    MAX_ALIASES = 1024,
    /* Any number of symbols may be tails of one long string. */
    MAX_NAME = 64 << 10,
    MAX_VERSIONED_NAME = 2048, /* these are copied */
};

void symbol_table_deinit(struct symbol_table *table)
{
    vec_deinit(&table->symbols);
    vec_deinit(&table->ranges);
    pool_deinit(&table->texts);
    table->indexed = 0;
}

const char *symbol_table_keep(struct symbol_table *table, const char *text, size_t length)
{
    return pool_text(&table->texts, pool_add(&table->texts, text, length, NULL));
}

static bool is_code(Elf *elf, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    GElf_Shdr section;

    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
        return false;
    if (type == STT_FUNC || type == STT_GNU_IFUNC)
        return true;
    /* Assembly often gives a size and no type. */
    return type == STT_NOTYPE && symbol->st_size &&
           gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) &&
           (section.sh_flags & SHF_EXECINSTR);
}

static void add_symbol(struct symbol_table *table, const GElf_Sym *symbol, const char *name,
                       bool is_dynamic)
{
    size_t length = name ? strnlen(name, MAX_NAME) : 0;

    if (!length || length == MAX_NAME)
        return;
    const char *version = memchr(name + 1, '@', MIN(length - 1, MAX_VERSIONED_NAME));

    vec_push(&table->symbols,
             {.name = version ? symbol_table_keep(table, name, version - name) : name,
              .address = symbol->st_value,
              .size = symbol->st_size,
              .global = GELF_ST_BIND(symbol->st_info) != STB_LOCAL,
              .weak = GELF_ST_BIND(symbol->st_info) == STB_WEAK,
              .exported = is_dynamic && GELF_ST_BIND(symbol->st_info) != STB_LOCAL,
              .resolver = GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC});
}

/* False if the file has no section of that type. */
static bool add_section(struct symbol_table *table, Elf *elf, GElf_Word type)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);

        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
            if (is_code(elf, &symbol))
                add_symbol(table, &symbol, elf_strptr(elf, header.sh_link, symbol.st_name),
                           type == SHT_DYNSYM);
        return true;
    }
    return false;
}

static void add_dynamic_segment(struct symbol_table *table, const struct module *module)
{
    struct dynamic dynamic;
    GElf_Sym symbol;

    dynamic_read(&dynamic, module);
    for (int i = 0; gelf_getsym(dynamic.symbols, i, &symbol); i++)
        if (is_code(module->elf, &symbol))
            add_symbol(table, &symbol, dynamic_name(&dynamic, &symbol), true);
}

void symbol_table_add_elf(struct symbol_table *table, const struct module *module)
{
    bool has_dynsym = add_section(table, module->elf, SHT_DYNSYM);

    if (!add_section(table, module->elf, SHT_SYMTAB) && !has_dynsym)
        add_dynamic_segment(table, module);
}

static void update_index(struct symbol_table *table)
{
    if (table->indexed == table->symbols.count)
        return;
    for (; table->indexed < table->symbols.count; table->indexed++) {
        const struct symbol *symbol = &table->symbols.items[table->indexed];

        /* Inverted, so that a search meets the latest of many at one address first. */
        ranges_add(&table->ranges, symbol->address, symbol->address + MAX(symbol->size, 1),
                   ~table->indexed);
    }
    ranges_sort(&table->ranges);
}

/* Positive if `a` is the better name: `strdup` is weak, and still better than `__strdup`. */
static int prefer(const struct symbol *a, const struct symbol *b)
{
    return COMPARE(a->age, b->age)
               ?: COMPARE(a->address, b->address)
               ?: COMPARE(a->global, b->global)
               ?: COMPARE(strspn(b->name, "_"), strspn(a->name, "_"))
               ?: COMPARE(b->weak, a->weak)
               ?: COMPARE(strlen(b->name), strlen(a->name)) ?: strcmp(b->name, a->name);
}

const struct symbol *symbol_table_find(struct symbol_table *table, uint64_t address)
{
    const struct symbol *best = NULL;
    const struct range *range = NULL;

    update_index(table);
    for (int i = 0; i < MAX_ALIASES && (range = ranges_next(&table->ranges, address, range)); i++) {
        const struct symbol *symbol = &table->symbols.items[~range->value];

        if (!best || prefer(symbol, best) > 0)
            best = symbol;
    }
    return best;
}

/* A C alias adds a prefix to the name; a constructor's two symbols read the same. */
static bool is_alias(const char *name, const char *other)
{
    AUTO_FREE char *a = symbol_stem(name), *b = symbol_stem(other);

    if (!symbol_is_mangled(a))
        return strstr(b, a) && (*b == '_' || strcmp(a, b) == 0);
    size_t at = 0;

    while (a[at] && a[at] == b[at])
        at++;
    return a[at] == b[at] ||
           (at && a[at] && b[at] && strchr("CD", a[at - 1]) && !strcmp(a + at + 1, b + at + 1));
}

bool symbol_table_is_shared(struct symbol_table *table, uint64_t address)
{
    const struct symbol *best = symbol_table_find(table, address);
    const struct range *range = NULL;

    for (int i = 0; i < MAX_ALIASES && (range = ranges_next(&table->ranges, address, range)); i++)
        if (!is_alias(best->name, table->symbols.items[~range->value].name))
            return true;
    return false;
}

bool symbol_table_exports(struct symbol_table *table, uint64_t address)
{
    const struct range *range = NULL;

    update_index(table);
    for (int i = 0; i < MAX_ALIASES && (range = ranges_next(&table->ranges, address, range)); i++) {
        const struct symbol *symbol = &table->symbols.items[~range->value];

        if (symbol->exported && symbol->address == address)
            return true;
    }
    return false;
}

/* A C library's further names for a function are weak, or reserved. */
static bool may_be_second_name(const struct symbol *symbol)
{
    return !symbol_is_mangled(symbol->name) && (symbol->weak || *symbol->name == '_');
}

void symbol_table_add_folded(struct symbol_table *table, const struct symbol *shown,
                             symbol_list *folded)
{
    const struct range *range = NULL;

    if (may_be_second_name(shown))
        return;
    update_index(table);
    for (int i = 0; i < MAX_ALIASES && (range = ranges_next(&table->ranges, shown->address, range));
         i++) {
        const struct symbol *other = &table->symbols.items[~range->value];

        if (other->address == shown->address && other->size == shown->size &&
            !may_be_second_name(other) && !is_alias(shown->name, other->name))
            vec_push(folded, other);
    }
}

bool symbol_table_disagrees(struct symbol_table *table, uint64_t address)
{
    const struct symbol *best = symbol_table_find(table, address);
    const struct range *range = NULL;

    for (int i = 0; i < MAX_ALIASES && (range = ranges_next(&table->ranges, address, range)); i++)
        if (strcmp(best->name, table->symbols.items[~range->value].name) != 0)
            return true;
    return false;
}
