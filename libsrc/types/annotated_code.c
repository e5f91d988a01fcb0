#include "types/annotated_code.h"

#include "disasm/plt.h"
#include "symbols/demangle.h"

struct annotated_code *annotated_code_create(struct image *image)
{
    struct annotated_code *code = xcalloc(1, sizeof(*code));

    code->image = image;
    code->info = code->definitions.info = image_debug_info(image);
    code_init(&code->instructions, image->module, SIZE_MAX);
    code->cfi = dwarf_getcfi_elf(image->module->elf);
    if (!module_section(image->module, ".got", &code->got))
        code->got.sh_size = 0;
    return code;
}

struct annotated_code *annotated_code_in(struct map *codes, struct image *image)
{
    uint64_t *code = map_insert(codes, (uintptr_t)image, NULL);

    if (!*code)
        *code = (uintptr_t)annotated_code_create(image);
    return (struct annotated_code *)*code;
}

void annotated_code_destroy(struct annotated_code *code)
{
    code_deinit(&code->instructions);
    dwarf_cfi_end(code->cfi);
    definitions_deinit(&code->definitions);
    map_each (entry, &code->holders)
        free((void *)entry->value);
    map_deinit(&code->holders);
    pool_deinit(&code->names);
    vec_deinit(&code->callees);
    map_deinit(&code->callee_at);
    free(code);
}

uint64_t annotated_slot_value(struct annotated_code *code, uint64_t slot)
{
    if (slot - code->got.sh_addr >= code->got.sh_size)
        return 0;
    struct relocation import = relocations_find(&code->instructions.relocations, slot);

    return import.addend ? 0 : import.address;
}

static struct callee resolve(struct annotated_code *code, const struct instruction *call)
{
    struct destination target = plt_resolve(&code->instructions, call);
    struct scopes scopes;

    if (!target.name) {
        /* arm64's linker leaves a call of the file's own function going through the GOT. */
        if (call->destination || call->slot - code->got.sh_addr >= code->got.sh_size)
            target.address = call->destination;
        const struct symbol *symbol =
            target.address ? image_symbol_at(code->image, target.address) : NULL;

        target.name = symbol ? symbol->name : "";
    }
    AUTO_FREE char *name = demangle_function(target.name), *stem = symbol_stem(target.name);
    struct callee callee = {.symbol = target.name, .is_clone = strcmp(stem, target.name) != 0};
    uint32_t id = pool_add_text(&code->names, name);

    callee.name = pool_text(&code->names, id);
    if (target.address && code->info && debug_info_scopes(code->info, target.address, &scopes) &&
        scopes.count && !image_is_shared(code->image, target.address))
        callee.function = scopes.dies[0];
    return callee;
}

struct callee annotated_callee(struct annotated_code *code, const struct instruction *call)
{
    struct instruction traced = *call;
    bool added;

    code_trace_slot(&code->instructions, &traced);
    if (!operand_is_fixed(&traced.source))
        return (struct callee){.name = ""};
    uint64_t *index = map_insert(&code->callee_at, traced.source.offset, &added);

    if (added) {
        *index = code->callees.count;
        vec_push(&code->callees, resolve(code, &traced));
    }
    return code->callees.items[*index];
}

struct callee annotated_callee_before(struct annotated_code *code, uint64_t return_address)
{
    struct instruction call;

    if (!code_decode_call(&code->instructions, return_address, &call))
        return (struct callee){.name = ""};
    return annotated_callee(code, &call);
}

bool annotated_frame_rule(struct annotated_code *code, uint64_t address, int *base, int64_t *offset)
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
