#include "elf/relocations.h"

void relocations_deinit(struct relocations *relocations)
{
    map_deinit(&relocations->places);
}

static void set_symbol(struct relocation *found, const GElf_Sym *symbol, const char *name)
{
    found->symbol = name;
    found->address = symbol->st_shndx == SHN_UNDEF ? 0 : symbol->st_value;
    found->is_function = GELF_ST_TYPE(symbol->st_info) == STT_FUNC;
}

static void read_places(struct relocations *relocations)
{
    GElf_Shdr header;
    GElf_Rela entry;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(relocations->module->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);

        for (int i = 0; data && gelf_getrela(data, i, &entry); i++)
            *map_insert(&relocations->places, entry.r_offset, NULL) =
                (uint64_t)elf_ndxscn(section) << 32 | i;
    }
    relocations->read = true;
    if (elf_nextscn(relocations->module->elf, NULL))
        return;
    dynamic_read(&relocations->dynamic, relocations->module);
    for (uint64_t table = 0; table < ARRAY_SIZE(relocations->dynamic.relocations); table++)
        for (int i = 0; gelf_getrela(relocations->dynamic.relocations[table], i, &entry); i++)
            *map_insert(&relocations->places, entry.r_offset, NULL) = table << 32 | i;
}

static struct relocation find_without_sections(const struct dynamic *dynamic, uint64_t place)
{
    GElf_Rela entry;
    GElf_Sym symbol;

    if (!gelf_getrela(dynamic->relocations[place >> 32], (int)place, &entry))
        return (struct relocation){0};
    struct relocation found = {.type = GELF_R_TYPE(entry.r_info), .addend = entry.r_addend};
    int index = GELF_R_SYM(entry.r_info);

    if (index && gelf_getsym(dynamic->symbols, index, &symbol))
        set_symbol(&found, &symbol, dynamic_name(dynamic, &symbol));
    return found;
}

static void add_symbol(struct relocation *found, Elf *elf, Elf_Scn *table, int index)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    if (!index || !gelf_getshdr(table, &header) ||
        !gelf_getsym(elf_getdata(table, NULL), index, &symbol))
        return;
    set_symbol(found, &symbol, elf_strptr(elf, header.sh_link, symbol.st_name));
}

struct relocation relocations_find(struct relocations *relocations, uint64_t slot)
{
    Elf *elf = relocations->module->elf;
    GElf_Shdr header;
    GElf_Rela entry;

    if (!relocations->read)
        read_places(relocations);
    const uint64_t *place = map_find(&relocations->places, slot);

    if (place && !elf_nextscn(elf, NULL))
        return find_without_sections(&relocations->dynamic, *place);
    Elf_Scn *section = place ? elf_getscn(elf, *place >> 32) : NULL;

    if (!section || !gelf_getshdr(section, &header) ||
        !gelf_getrela(elf_getdata(section, NULL), (int)*place, &entry))
        return (struct relocation){0};
    struct relocation found = {.type = GELF_R_TYPE(entry.r_info), .addend = entry.r_addend};

    add_symbol(&found, elf, elf_getscn(elf, header.sh_link), GELF_R_SYM(entry.r_info));
    return found;
}
