#include "elf/relocations.h"

void relocations_deinit(struct relocations *relocations)
{
    vec_deinit(&relocations->tables);
    map_deinit(&relocations->places);
}

/* Linkers sort the relative relocations, of which a large library has hundreds of thousands. */
static void add_table(struct relocations *relocations, Elf_Data *entries, struct dynamic names)
{
    GElf_Rela entry;
    int sorted = 0;

    for (uint64_t last = 0; gelf_getrela(entries, sorted, &entry) && entry.r_offset > last;
         sorted++)
        last = entry.r_offset;
    for (int i = sorted; gelf_getrela(entries, i, &entry); i++)
        *map_insert(&relocations->places, entry.r_offset, NULL) =
            (uint64_t)relocations->tables.count << 32 | i;
    vec_push(&relocations->tables, {entries, names, sorted});
}

static bool search_sorted(const struct relocation_table *table, uint64_t slot, GElf_Rela *entry)
{
    for (int low = 0, high = table->sorted; low < high;) {
        int middle = low + (high - low) / 2;

        if (!gelf_getrela(table->entries, middle, entry))
            break;
        if (entry->r_offset == slot)
            return true;
        if (entry->r_offset < slot)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

/* Gives the entry's table, or NULL. */
static const struct relocation_table *find_entry(const struct relocations *relocations,
                                                 uint64_t slot, GElf_Rela *entry)
{
    const uint64_t *place = map_find(&relocations->places, slot);

    if (place) {
        const struct relocation_table *table = &relocations->tables.items[*place >> 32];

        return gelf_getrela(table->entries, (int)*place, entry) ? table : NULL;
    }
    vec_each (table, &relocations->tables)
        if (search_sorted(table, slot, entry))
            return table;
    return NULL;
}

static Elf_Scn *linked_section(Elf *elf, Elf_Scn *section)
{
    GElf_Shdr header;

    return gelf_getshdr(section, &header) ? elf_getscn(elf, header.sh_link) : NULL;
}

/* Sections come first, since a static program has no dynamic segment. */
static void read_tables(struct relocations *relocations)
{
    Elf *elf = relocations->module->elf;
    struct dynamic dynamic;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Scn *symbols = linked_section(elf, section);

        add_table(relocations, elf_getdata(section, NULL),
                  (struct dynamic){.symbols = elf_getdata(symbols, NULL),
                                   .strings = elf_getdata(linked_section(elf, symbols), NULL)});
    }
    if (elf_nextscn(elf, NULL))
        return;
    dynamic_read(&dynamic, relocations->module);
    for (size_t i = 0; i < ARRAY_SIZE(dynamic.relocations); i++)
        add_table(relocations, dynamic.relocations[i], dynamic);
}

struct relocation relocations_find(struct relocations *relocations, uint64_t slot)
{
    GElf_Rela entry;
    GElf_Sym symbol;

    if (!TAKE_LEAVING(relocations->read, true))
        read_tables(relocations);
    const struct relocation_table *table = find_entry(relocations, slot, &entry);

    if (!table)
        return (struct relocation){0};
    struct relocation found = {.type = GELF_R_TYPE(entry.r_info), .addend = entry.r_addend};
    int index = GELF_R_SYM(entry.r_info);

    if (index && gelf_getsym(table->names.symbols, index, &symbol)) {
        found.symbol = dynamic_name(&table->names, &symbol);
        found.address = symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value;
        found.is_function = GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
    }
    return found;
}
