#include "elf/relocations.h"

void relocations_deinit(struct relocations *relocations)
{
    map_deinit(&relocations->places);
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
}

static void add_symbol(struct relocation *found, Elf *elf, Elf_Scn *table, int index)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    if (!index || !gelf_getshdr(table, &header) ||
        !gelf_getsym(elf_getdata(table, NULL), index, &symbol))
        return;
    found->symbol = elf_strptr(elf, header.sh_link, symbol.st_name);
    found->address = symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value;
    found->is_function = GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
}

struct relocation relocations_find(struct relocations *relocations, uint64_t slot)
{
    Elf *elf = relocations->module->elf;
    GElf_Shdr header;
    GElf_Rela entry;

    if (!relocations->read)
        read_places(relocations);
    const uint64_t *place = map_find(&relocations->places, slot);
    Elf_Scn *section = place ? elf_getscn(elf, *place >> 32) : NULL;

    if (!section || !gelf_getshdr(section, &header) ||
        !gelf_getrela(elf_getdata(section, NULL), (int)*place, &entry))
        return (struct relocation){0};
    struct relocation found = {.type = GELF_R_TYPE(entry.r_info), .addend = entry.r_addend};

    add_symbol(&found, elf, elf_getscn(elf, header.sh_link), GELF_R_SYM(entry.r_info));
    return found;
}
