#include "allocators/code.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    LARGEST_FUNCTION = 1 << 20,
    DECODING_BUDGET = 2000000,
};

bool code_init(struct code *code, struct symbolizer *symbolizer, struct module *module)
{
    *code = (struct code){
        .module = module,
        .decoder = decoder_create(module->header.e_ident[EI_CLASS], module->header.e_machine),
        .budget = DECODING_BUDGET,
    };
    if (code->decoder)
        extents_init(&code->extents, symbolizer, module);
    return code->decoder;
}

void code_deinit(struct code *code)
{
    map_each (page, &code->pages)
        free((void *)page->value);
    map_deinit(&code->pages);
    map_deinit(&code->relocations);
    map_deinit(&code->swept);
    map_deinit(&code->boundaries);
    extents_deinit(&code->extents);
    decoder_destroy(code->decoder);
}

/* The bytes from `address` on, if they are executable: enough of them for one instruction. */
static size_t code_bytes(struct code *code, uint64_t address, const uint8_t **bytes)
{
    struct page {
        size_t size;
        uint8_t bytes[PAGE_BYTES + LONGEST_INSTRUCTION];
    };

    vec_each (segment, &code->module->segments) {
        uint64_t into = address - segment->p_vaddr, offset = segment->p_offset + into;

        if (segment->p_type != PT_LOAD || into >= segment->p_filesz)
            continue;
        if (!(segment->p_flags & PF_X))
            return 0;
        uint64_t *cached = map_insert(&code->pages, offset / PAGE_BYTES, NULL);
        struct page *page = (struct page *)*cached;
        size_t at = offset % PAGE_BYTES;

        if (!page) {
            page = xcalloc(1, sizeof(*page));
            ssize_t got = pread(code->module->fd, page->bytes, sizeof(page->bytes), offset - at);

            page->size = MAX(got, 0);
            *cached = (uintptr_t)page;
        }
        *bytes = page->bytes + at;
        return at < page->size ? MIN(page->size - at, segment->p_filesz - into) : 0;
    }
    return 0;
}

bool code_decode(struct code *code, uint64_t address, struct instruction *decoded)
{
    const uint8_t *bytes;
    size_t size = code->budget ? code_bytes(code, address, &bytes) : 0;

    if (!size)
        return false;
    code->budget--;
    return decoder_decode(code->decoder, bytes, size, address, decoded);
}

bool code_sweep(struct code *code, const struct extent *extent)
{
    const uint64_t *known = map_find(&code->swept, extent->start);
    struct instruction instruction;
    uint64_t at = extent->start;

    if (known)
        return *known;
    if (extent->end - extent->start <= LARGEST_FUNCTION)
        for (; at < extent->end && code_decode(code, at, &instruction); at += instruction.length)
            map_insert(&code->boundaries, at, NULL);
    *map_insert(&code->swept, extent->start, NULL) = at == extent->end;
    return at == extent->end;
}

bool code_is_boundary(struct code *code, uint64_t address)
{
    const struct extent *extent = extents_find(&code->extents, address);

    return extent && (address == extent->start ||
                      (code_sweep(code, extent) && map_find(&code->boundaries, address)));
}

bool code_find_table(struct code *code, const struct instruction *jump, struct jump_table *table)
{
    const struct extent *extent = extents_find(&code->extents, jump->address);
    size_t size = extent ? jump->address + jump->length - extent->start : 0;

    if (!size || size > MIN(LARGEST_FUNCTION, code->budget))
        return false;
    AUTO_FREE uint8_t *bytes = xcalloc(size, 1);

    code->budget -= size / 4;
    return module_read(code->module, extent->start, bytes, size) == size &&
           decoder_find_table(code->decoder, bytes, size, extent->start, table);
}

static void index_relocations(struct code *code)
{
    GElf_Shdr header;
    GElf_Rela relocation;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(code->module->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);

        for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
            *map_insert(&code->relocations, relocation.r_offset, NULL) =
                (uint64_t)elf_ndxscn(section) << 32 | i;
    }
}

static struct destination symbol_destination(Elf *elf, Elf_Scn *table, int index)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    if (!gelf_getshdr(table, &header) || !gelf_getsym(elf_getdata(table, NULL), index, &symbol))
        return (struct destination){0};
    bool is_here = symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC;

    return (struct destination){
        .address = is_here ? symbol.st_value : 0,
        .name = elf_strptr(elf, header.sh_link, symbol.st_name),
    };
}

/* A static program reaches memset and its like this way. */
static struct destination ifunc_destination(const struct module *module, uint64_t resolver)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *table = module_section(module, ".symtab", &header);
    Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC && symbol.st_value == resolver)
            return symbol_destination(module->elf, table, i);
    return (struct destination){0};
}

struct destination code_pointer_at(struct code *code, uint64_t slot)
{
    Elf *elf = code->module->elf;
    struct destination found = {.variable = true};
    GElf_Rela relocation = {0};
    GElf_Shdr header = {0};

    if (!code->relocations.count)
        index_relocations(code);
    const uint64_t *place = map_find(&code->relocations, slot);

    if (place) {
        Elf_Scn *section = elf_getscn(elf, *place >> 32);

        gelf_getshdr(section, &header);
        gelf_getrela(elf_getdata(section, NULL), (int)*place, &relocation);
    }
    enum relocation_kind kind = cpu_relocation_kind(GELF_R_TYPE(relocation.r_info));

    switch (kind) {
    case RELOCATION_LINK:
    case RELOCATION_SYMBOL:
        found =
            symbol_destination(elf, elf_getscn(elf, header.sh_link), GELF_R_SYM(relocation.r_info));
        found.variable = kind == RELOCATION_SYMBOL;
        break;
    case RELOCATION_IFUNC:
        return ifunc_destination(code->module, relocation.r_addend);
    case RELOCATION_RELATIVE:
        found.address = relocation.r_addend;
        break;
    case RELOCATION_OTHER:
        module_read(code->module, slot, &found.address, sizeof(found.address));
        break;
    }
    const struct extent *extent = extents_find(&code->extents, found.address);

    if (!extent || extent->start != found.address)
        found.address = 0;
    return found;
}

struct destination code_destination(struct code *code, const struct instruction *instruction)
{
    struct instruction stub;

    if (!instruction->target)
        return instruction->slot ? code_pointer_at(code, instruction->slot)
                                 : (struct destination){.variable = true};
    bool decoded = code_decode(code, instruction->target, &stub);

    if (decoded && stub.control == CONTROL_PADDING)
        decoded = code_decode(code, stub.address + stub.length, &stub);
    if (decoded && stub.control == CONTROL_JUMP && stub.slot) {
        struct destination linked = code_pointer_at(code, stub.slot);

        if (linked.name && !linked.variable)
            return linked;
    }
    return (struct destination){.address = instruction->target};
}
