#include "elf/relocations.h"

void relocations_deinit(struct relocations *relocations)
{
    vec_deinit(&relocations->tables);
    map_deinit(&relocations->places);
}

static void add_table(struct relocations *relocations, Elf_Data *entries, struct dynamic names)
{
    GElf_Rela entry;

    for (int i = 0; gelf_getrela(entries, i, &entry); i++)
        *map_insert(&relocations->places, entry.r_offset, NULL) =
            (uint64_t)relocations->tables.count << 32 | i;
    vec_push(&relocations->tables, {entries, names});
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
    const uint64_t *place = map_find(&relocations->places, slot);
    const struct relocation_table *table = place ? &relocations->tables.items[*place >> 32] : NULL;

    if (!table || !gelf_getrela(table->entries, (int)*place, &entry))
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
