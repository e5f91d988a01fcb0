#include "symbols/kallsyms.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    /* Nothing says where a module's last function ends; its page is the least that it owns. */
    CODE_PAGE = 4096,
    MAX_FUNCTION = 1 << 20,
};

void kallsyms_deinit(struct kallsyms *kallsyms)
{
    symbol_table_deinit(&kallsyms->first);
    symbol_table_deinit(&kallsyms->latest);
}

/* "ADDRESS TYPE name\t[module]". Data gets no name, and only ends the function before it. */
static void add_line(struct symbol_table *table, const char *line)
{
    char *type;
    struct symbol symbol = {.address = strtoull(line, &type, 16)};

    if (!symbol.address || strnlen(type, 4) < 4)
        return;
    const char *name = type + 3, *owner = strchr(name, '[');

    if (strchr("tTwW", type[1]) && strcmp(name, "_etext\n") != 0 &&
        strcmp(name, "_einittext\n") != 0)
        symbol.name = symbol_table_keep(table, name, strcspn(name, " \t\n"));
    if (owner)
        symbol.owner = symbol_table_keep(table, owner + 1, strcspn(owner + 1, "]"));
    symbol.global = isupper((unsigned char)type[1]);
    vec_push(&table->symbols, symbol);
}

static int by_address(const void *left, const void *right)
{
    return COMPARE(((const struct symbol *)left)->address, ((const struct symbol *)right)->address);
}

static uint64_t size_before(const struct symbol *symbol, const struct symbol *next)
{
    uint64_t gap = next ? next->address - symbol->address : UINT64_MAX;

    if (next && next->owner == symbol->owner && gap <= MAX_FUNCTION)
        return gap;
    return MIN(gap, CODE_PAGE - symbol->address % CODE_PAGE);
}

void kallsyms_parse(struct symbol_table *table, FILE *file)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0, next = 0, kept = 0;

    while (getline(&line, &capacity, file) > 0)
        add_line(table, line);
    vec_sort(&table->symbols, by_address);
    struct symbol *all = table->symbols.items;

    vec_each (symbol, &table->symbols) {
        while (next < table->symbols.count && all[next].address <= symbol->address)
            next++;
        symbol->size = size_before(symbol, next < table->symbols.count ? &all[next] : NULL);
        if (symbol->name)
            all[kept++] = *symbol;
    }
    table->symbols.count = kept;
}

static void read_into(struct kallsyms *kallsyms, struct symbol_table *table)
{
    AUTO_FCLOSE FILE *file = fopen("/proc/kallsyms", "re");

    symbol_table_deinit(table);
    if (file)
        kallsyms_parse(table, file);
    kallsyms->read = kallsyms->fresh = true;
}

bool kallsyms_visible(struct kallsyms *kallsyms)
{
    if (!kallsyms->read)
        read_into(kallsyms, &kallsyms->first);
    return kallsyms->first.symbols.count;
}

const struct symbol *kallsyms_find(struct kallsyms *kallsyms, uint64_t address)
{
    if (!kallsyms_visible(kallsyms))
        return NULL;
    const struct symbol *symbol = symbol_table_find(&kallsyms->first, address);

    if (symbol && !symbol->owner)
        return symbol;
    /* Modules and BPF programs come and go. */
    if (!kallsyms->fresh)
        read_into(kallsyms, &kallsyms->latest);
    return symbol_table_find(&kallsyms->latest, address) ?: symbol;
}
