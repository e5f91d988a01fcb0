#include "allocators/code.h"

#include <sys/param.h>

enum {
    LARGEST_FUNCTION = 1 << 20,
    DECODING_BUDGET = 2000000,
};

bool code_init(struct code *code, struct symbolizer *symbolizer, struct module *module)
{
    *code = (struct code){
        .module = module,
        .decoder = decoder_create(module),
        .relocations.module = module,
        .budget = DECODING_BUDGET,
    };
    if (code->decoder)
        extents_init(&code->extents, symbolizer, module);
    return code->decoder;
}

void code_deinit(struct code *code)
{
    relocations_deinit(&code->relocations);
    map_deinit(&code->ifuncs);
    map_deinit(&code->swept);
    map_deinit(&code->boundaries);
    extents_deinit(&code->extents);
    decoder_destroy(code->decoder);
}

bool code_decode(struct code *code, uint64_t address, struct instruction *decoded)
{
    if (!code->budget)
        return false;
    code->budget--;
    return decoder_decode(code->decoder, address, decoded);
}

bool code_decode_entry(struct code *code, uint64_t address, struct instruction *decoded)
{
    return code_decode(code, address, decoded) &&
           (decoded->control != CONTROL_PADDING ||
            code_decode(code, address + decoded->length, decoded));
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
    code->budget -= size / 4;
    return decoder_find_table(code->decoder, extent->start, jump->address, table);
}

static void read_ifuncs(struct code *code)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *data = elf_getdata(module_section(code->module, ".symtab", &header), NULL);

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC &&
            !map_find(&code->ifuncs, symbol.st_value))
            *map_insert(&code->ifuncs, symbol.st_value, NULL) =
                (uintptr_t)elf_strptr(code->module->elf, header.sh_link, symbol.st_name);
    code->read_ifuncs = true;
}

/* A static program reaches memset and its like this way. */
static const char *ifunc_name(struct code *code, uint64_t resolver)
{
    if (!code->read_ifuncs)
        read_ifuncs(code);
    const uint64_t *name = map_find(&code->ifuncs, resolver);

    return name ? (const char *)*name : NULL;
}

struct destination code_pointer_at(struct code *code, uint64_t slot)
{
    struct relocation relocation = relocations_find(&code->relocations, slot);
    enum relocation_kind kind = cpu_relocation_kind(relocation.type);
    struct destination found = {.variable = kind != RELOCATION_LINK};

    switch (kind) {
    case RELOCATION_LINK:
    case RELOCATION_SYMBOL:
        found.address = relocation.is_function ? relocation.address : 0;
        found.name = relocation.symbol;
        break;
    case RELOCATION_IFUNC:
        return (struct destination){.name = ifunc_name(code, relocation.addend)};
    case RELOCATION_RELATIVE:
        found.address = relocation.addend;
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
    if (code_decode_entry(code, instruction->target, &stub) && stub.control == CONTROL_JUMP &&
        stub.slot) {
        struct destination linked = code_pointer_at(code, stub.slot);

        if (linked.name && !linked.variable)
            return linked;
    }
    return (struct destination){.address = instruction->target};
}
