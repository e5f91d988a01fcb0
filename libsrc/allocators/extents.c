#include "allocators/extents.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/map.h"

/* What a CIE says of its FDEs, packed to be the value of a map. */
enum {
    CIE_ENCODING = 0xff,
    CIE_HANDLERS = 0x100
};

/* 0 for the encodings of variable length, which no compiler uses for these fields. */
static size_t encoded_size(uint8_t encoding)
{
    switch (encoding & 0x07) {
    case DW_EH_PE_udata4:
        return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
        return 8;
    default:
        return 0;
    }
}

static uint64_t read_encoded(const uint8_t *bytes, uint8_t encoding)
{
    uint64_t value = 0;

    memcpy(&value, bytes, encoded_size(encoding));
    return (encoding & 0x0f) == DW_EH_PE_sdata4 ? (uint64_t)(int32_t)value : value;
}

static uint64_t describe_cie(const Dwarf_CIE *cie)
{
    uint64_t handlers = strchr(cie->augmentation, 'L') ? CIE_HANDLERS : 0;
    size_t at = 0;

    for (const char *letter = cie->augmentation; *letter && at < cie->augmentation_data_size;
         letter++) {
        if (*letter == 'R')
            return handlers | cie->augmentation_data[at];
        if (*letter == 'P')
            at += 1 + encoded_size(cie->augmentation_data[at]);
        else if (*letter == 'L')
            at++;
    }
    return handlers | DW_EH_PE_absptr;
}

static void add_fde(struct extents *extents, const Dwarf_FDE *fde, uint64_t cie, uint64_t address)
{
    uint8_t encoding = cie & CIE_ENCODING;
    size_t size = encoded_size(encoding);

    if (!size || fde->end - fde->start < (ptrdiff_t)(2 * size))
        return;
    uint64_t start = read_encoded(fde->start, encoding);

    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        start += address;
    uint64_t end = start + read_encoded(fde->start + size, encoding);

    if (start < end)
        vec_push(&extents->described, {start, end, cie & CIE_HANDLERS});
}

static void read_eh_frame(struct extents *extents, const struct module *module)
{
    GElf_Shdr header;
    Elf_Scn *section = module_section(module, ".eh_frame", &header);
    Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    CLEANUP(map_deinit) struct map cies = {0};
    Dwarf_CFI_Entry entry;

    if (!data || !data->d_buf)
        return;
    for (Dwarf_Off at = 0, next;
         dwarf_next_cfi(module->header.e_ident, data, true, at, &next, &entry) == 0; at = next) {
        const uint64_t *cie;

        if (dwarf_cfi_cie_p(&entry))
            *map_insert(&cies, at, NULL) = describe_cie(&entry.cie);
        else if ((cie = map_find(&cies, entry.fde.CIE_pointer)))
            add_fde(extents, &entry.fde, *cie,
                    header.sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf));
    }
}

static void add_symbol(const struct function_symbol *symbol, void *context)
{
    struct extents *extents = context;

    if (symbol->address < symbol->address + symbol->size)
        vec_push(&extents->named, {symbol->address, symbol->address + symbol->size, false});
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct extent *)a)->start, ((const struct extent *)b)->start);
}

void extents_init(struct extents *extents, struct symbolizer *symbolizer, struct module *module)
{
    *extents = (struct extents){0};
    read_eh_frame(extents, module);
    symbolizer_each_function(symbolizer, module, SYMBOLS_OWN, add_symbol, extents);
    vec_sort(&extents->described, by_start);
    vec_sort(&extents->named, by_start);
}

void extents_deinit(struct extents *extents)
{
    vec_deinit(&extents->described);
    vec_deinit(&extents->named);
}

static int locate(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct extent *extent = item;

    return address < extent->start ? -1 : address >= extent->end;
}

static const struct extent *search(const struct extent *sorted, size_t count, uint64_t address)
{
    return count ? bsearch(&address, sorted, count, sizeof(*sorted), locate) : NULL;
}

const struct extent *extents_find(const struct extents *extents, uint64_t address)
{
    return search(extents->described.items, extents->described.count, address)
               ?: search(extents->named.items, extents->named.count, address);
}
