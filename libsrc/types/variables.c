#include "types/variables.h"

enum {
    MAX_HOLDERS = 1 << 14 /* of one scope */
};

struct reader {
    Dwarf_Op *frame_base; /* NULL unless it is a single operation */
    VEC(struct holder) holders;
};

static bool is_register(const Dwarf_Op *op, int first, int *number)
{
    *number = op->atom - first;
    return *number >= 0 && *number < REGISTER_COUNT;
}

static bool read_place(const struct reader *reader, const Dwarf_Op *ops, size_t count,
                       struct holder *holder)
{
    holder->kind = HELD_AS_SUM;
    holder->offset = 0;
    if (count == 1 && is_register(ops, DW_OP_reg0, &holder->base))
        return true;
    if (count != 1 && (count != 2 || ops[1].atom != DW_OP_stack_value))
        return false;
    holder->offset = ops->number;
    if (count == 1)
        holder->kind = HELD_IN_MEMORY;
    if (ops->atom != DW_OP_fbreg || !reader->frame_base)
        return is_register(ops, DW_OP_breg0, &holder->base);
    if (reader->frame_base->atom != DW_OP_call_frame_cfa)
        return is_register(reader->frame_base, DW_OP_reg0, &holder->base);
    holder->kind = HELD_IN_FRAME;
    return count == 1;
}

static void add_pieces(struct reader *reader, const Dwarf_Op *ops, size_t count,
                       struct holder holder)
{
    size_t first = 0;

    for (size_t i = 0; i < count; i++) {
        if (ops[i].atom == DW_OP_bit_piece)
            return;
        if (ops[i].atom != DW_OP_piece)
            continue;
        holder.piece_size = ops[i].number;
        if (holder.piece_size >= WORD && read_place(reader, ops + first, i - first, &holder))
            vec_push(&reader->holders, holder);
        holder.piece_offset += holder.piece_size;
        first = i + 1;
    }
    if (!first && read_place(reader, ops, count, &holder))
        vec_push(&reader->holders, holder);
}

static void add_variable(struct reader *reader, struct annotated_code *code, Dwarf_Die *variable)
{
    struct holder holder = {.type = type_of(code, variable), .end = UINT64_MAX};
    Dwarf_Attribute location;
    Dwarf_Addr base;
    Dwarf_Op *ops;
    size_t count;
    int tag = type_tag(holder.type);

    if (!dwarf_attr(variable, DW_AT_location, &location) || !tag || tag == DW_TAG_base_type ||
        tag == DW_TAG_enumeration_type)
        return;
    holder.is_this = strcmp(die_name(variable), "this") == 0;
    holder.piece_size = UINT32_MAX;
    holder.throughout = dwarf_getlocation(&location, &ops, &count) == 0;
    if (holder.throughout && variable_address(variable, &base)) {
        holder.kind = HELD_FIXED;
        holder.offset = base;
        vec_push(&reader->holders, holder);
        return;
    }
    ptrdiff_t at = 0;

    for (int i = 0; i < MAX_HOLDERS && reader->holders.count < MAX_HOLDERS; i++) {
        at = dwarf_getlocations(&location, at, &base, &holder.start, &holder.end, &ops, &count);
        if (at <= 0)
            break;
        add_pieces(reader, ops, count, holder);
    }
}

static struct holders *read_scope(struct annotated_code *code, Dwarf_Die *function,
                                  Dwarf_Die *scope)
{
    struct reader reader = {0};
    Dwarf_Attribute base;
    size_t count;

    if (dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &base), &reader.frame_base,
                          &count) ||
        count != 1)
        reader.frame_base = NULL;
    die_each_child (child, scope)
        if (dwarf_tag(&child) == DW_TAG_variable || dwarf_tag(&child) == DW_TAG_formal_parameter)
            add_variable(&reader, code, &child);
    struct holders *holders =
        xcalloc(1, sizeof(*holders) + reader.holders.count * sizeof(struct holder));

    vec_each (holder, &reader.holders)
        holders->items[holders->count++] = *holder;
    vec_deinit(&reader.holders);
    return holders;
}

const struct holders *variables_of(struct annotated_code *code, Dwarf_Die *function,
                                   Dwarf_Die *scope)
{
    uint64_t *holders = map_insert(&code->holders, (uintptr_t)scope->addr, NULL);

    if (!*holders)
        *holders = (uintptr_t)read_scope(code, function, scope);
    return (const struct holders *)*holders;
}
