#include "types/code.h"

#include "symbols/demangle.h"

struct code *code_create(struct image *image)
{
    struct code *code = xcalloc(1, sizeof(*code));

    code->image = image;
    code->relocations.module = image->module;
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
    relocations_deinit(&code->relocations);
    pool_deinit(&code->names);
    vec_deinit(&code->callees);
    map_deinit(&code->callee_at);
    free(code);
}

/* Has no symbol unless the loader fills the slot with just one's address. */
static struct relocation import_at(struct code *code, uint64_t slot)
{
    struct relocation import = relocations_find(&code->relocations, slot);

    return import.addend ? (struct relocation){0} : import;
}

uint64_t code_slot_value(struct code *code, uint64_t slot)
{
    return slot - code->got.sh_addr < code->got.sh_size ? import_at(code, slot).address : 0;
}

/* A PLT entry jumps through a slot, perhaps after a landing pad. */
static struct relocation import_behind(struct code *code, uint64_t stub)
{
    struct instruction first;

    if (!disassembler_read(code->decoder, stub, &first) ||
        (first.operation == OP_OTHER && !disassembler_read(code->decoder, first.next, &first)))
        return (struct relocation){0};
    return first.operation == OP_JUMP && first.source.in_memory && operand_is_fixed(&first.source)
               ? import_at(code, first.source.offset)
               : (struct relocation){0};
}

static struct callee resolve(struct code *code, const struct operand *destination)
{
    struct relocation target = destination->in_memory ? import_at(code, destination->offset)
                                                      : import_behind(code, destination->offset);
    struct scopes scopes;

    if (!target.symbol) {
        target.address = destination->in_memory ? 0 : destination->offset;
        const struct symbol *symbol =
            target.address ? image_symbol_at(code->image, target.address) : NULL;

        target.symbol = symbol ? symbol->name : "";
    }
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
