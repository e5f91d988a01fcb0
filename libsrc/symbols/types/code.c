#include "symbols/types/code.h"

#include "symbols/demangle.h"

struct code *code_create(struct image *image)
{
    struct code *code = xcalloc(1, sizeof(*code));

    code->image = image;
    code->info = code->definitions.info = image_debug_info(image);
    code->decoder = disassembler_create(image->module);
    code->cfi = dwarf_getcfi_elf(image->module->elf);
    if (!module_section(image->module, ".got", &code->got))
        code->got.sh_size = 0;
    return code;
}

void code_destroy(struct code *code)
{
    disassembler_destroy(code->decoder);
    dwarf_cfi_end(code->cfi);
    definitions_deinit(&code->definitions);
    map_each (entry, &code->holders)
        free((void *)entry->value);
    map_deinit(&code->holders);
    vec_deinit(&code->imports);
    map_deinit(&code->slots);
    pool_deinit(&code->names);
    vec_deinit(&code->callees);
    map_deinit(&code->callee_at);
    free(code);
}

static void read_relocations(struct code *code, Elf_Scn *section, size_t symbols_index)
{
    Elf *elf = code->image->module->elf;
    Elf_Scn *table = elf_getscn(elf, symbols_index);
    Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
    GElf_Shdr header;
    GElf_Rela relocation;
    GElf_Sym symbol;

    if (!gelf_getshdr(table, &header))
        return;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        if (!GELF_R_SYM(relocation.r_info) || relocation.r_addend ||
            !gelf_getsym(symbols, GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        *map_insert(&code->slots, relocation.r_offset, NULL) = code->imports.count;
        vec_push(&code->imports, {elf_strptr(elf, header.sh_link, symbol.st_name) ?: "",
                                  symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value});
    }
}

static const struct import *import_at(struct code *code, uint64_t slot)
{
    GElf_Shdr header;

    if (!take_(code->read_slots, true))
        for (Elf_Scn *section = NULL; (section = elf_nextscn(code->image->module->elf, section));)
            if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
                (header.sh_flags & SHF_ALLOC))
                read_relocations(code, section, header.sh_link);
    const uint64_t *index = map_find(&code->slots, slot);

    return index ? &code->imports.items[*index] : NULL;
}

uint64_t code_slot_value(struct code *code, uint64_t slot)
{
    if (slot - code->got.sh_addr >= code->got.sh_size)
        return 0;
    const struct import *import = import_at(code, slot);

    return import ? import->address : 0;
}

/* A PLT entry jumps through a slot, perhaps after a landing pad. */
static const struct import *import_behind(struct code *code, uint64_t stub)
{
    struct instruction first;

    if (!disassembler_read(code->decoder, stub, &first) ||
        (first.operation == OP_OTHER && !disassembler_read(code->decoder, first.next, &first)))
        return NULL;
    return first.operation == OP_JUMP && first.source.in_memory && operand_is_fixed(&first.source)
               ? import_at(code, first.source.offset)
               : NULL;
}

static struct callee resolve(struct code *code, const struct operand *destination)
{
    struct import target = {"", destination->in_memory ? 0 : destination->offset};
    const struct import *import = destination->in_memory ? import_at(code, destination->offset)
                                                         : import_behind(code, target.address);
    const struct symbol *symbol;
    struct scopes scopes;

    if (import)
        target = *import;
    else if (target.address && (symbol = image_symbol_at(code->image, target.address)))
        target.symbol = symbol->name;
    AUTO_FREE char *name = demangle_function(target.symbol), *stem = symbol_stem(target.symbol);
    struct callee callee = {.is_clone = strcmp(stem, target.symbol) != 0};
    uint32_t id = pool_add_text(&code->names, name);

    callee.name = pool_text(&code->names, id);
    if (target.address && code->info && debug_info_scopes(code->info, target.address, &scopes) &&
        scopes.count && !image_is_shared(code->image, target.address))
        callee.function = scopes.dies[0];
    return callee;
}

struct callee code_callee(struct code *code, const struct operand *destination)
{
    bool added;

    if (!operand_is_fixed(destination))
        return (struct callee){.name = ""};
    uint64_t *index = map_insert(&code->callee_at, destination->offset, &added);

    if (added) {
        *index = code->callees.count;
        vec_push(&code->callees, resolve(code, destination));
    }
    return code->callees.items[*index];
}

struct callee code_callee_before(struct code *code, uint64_t return_address)
{
    struct instruction call;

    if (!code->decoder || !disassembler_read_call(code->decoder, return_address, &call))
        return (struct callee){.name = ""};
    return code_callee(code, &call.source);
}

bool code_frame_rule(struct code *code, uint64_t address, int *base, int64_t *offset)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_cfi_addrframe(code->cfi, address, &frame) || dwarf_frame_cfa(frame, &ops, &count) ||
        count != 1 || ops->atom != DW_OP_bregx || ops->number >= REGISTER_COUNT)
        return false;
    *base = ops->number;
    *offset = ops->number2;
    return true;
}
