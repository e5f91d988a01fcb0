#include "unwind/x86_64.h"

#include <dwarf.h>

enum {
    DWARF_BX = 3,
    DWARF_BP = 6,
    DWARF_SP = 7,
    DWARF_RETURN = 16
};
enum {
    SAVED_BP,
    SAVED_BX,
    SAVED_RETURN,
    NOT_FOLLOWED
};

static unsigned saved_index(uint64_t reg)
{
    return reg == DWARF_BP       ? SAVED_BP
           : reg == DWARF_BX     ? SAVED_BX
           : reg == DWARF_RETURN ? SAVED_RETURN
                                 : NOT_FOLLOWED;
}

static void save(struct cfa_state *state, uint64_t reg, enum cfa_place place, uint64_t offset)
{
    unsigned index = saved_index(reg);

    if (index != NOT_FOLLOWED) {
        state->saved[index].place = place;
        state->saved[index].offset = offset;
    }
}

static void restore(struct cfa_machine *machine, uint64_t reg)
{
    unsigned index = saved_index(reg);

    if (index != NOT_FOLLOWED)
        machine->state.saved[index] = machine->initial.saved[index];
}

static enum rule_kind kind_of_register(uint64_t reg)
{
    return reg == DWARF_SP   ? RULE_SP
           : reg == DWARF_BP ? RULE_BP
           : reg == DWARF_BX ? RULE_BX
                             : RULE_OTHER;
}

static bool rest_is(struct cursor expression, const uint8_t *bytes, size_t size)
{
    return (size_t)(expression.end - expression.at) == size && !memcmp(expression.at, bytes, size);
}

/* Knows the expressions that compilers, linkers and OpenSSL's assembly use. */
static void define_by_expression(struct cfa_state *state, struct cursor expression)
{
    static const uint8_t load[] = {DW_OP_deref}, load_8[] = {DW_OP_deref, DW_OP_plus_uconst, 8};
    static const uint8_t plt[] = {DW_OP_breg16, 0,          DW_OP_lit15, DW_OP_and, DW_OP_lit11,
                                  DW_OP_ge,     DW_OP_lit3, DW_OP_shl,   DW_OP_plus};
    uint64_t reg = cursor_fixed(&expression, 1) - DW_OP_breg0;

    state->offset = cursor_leb(&expression, true);
    if (reg == DWARF_BP && rest_is(expression, load, sizeof(load)))
        state->kind = RULE_AT_BP;
    else if (reg == DWARF_SP && rest_is(expression, load_8, sizeof(load_8)))
        state->kind = RULE_AT_SP;
    else if (reg == DWARF_SP && rest_is(expression, plt, sizeof(plt)))
        state->kind = RULE_PLT;
    else
        state->kind = RULE_OTHER;
}

/* False if the instruction is not one that defines the CFA. */
static bool define(struct cfa_machine *machine, unsigned op, struct cursor *code)
{
    struct cfa_state *state = &machine->state;

    if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_register)
        state->kind = kind_of_register(cursor_leb(code, false));
    if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
        state->offset = cursor_leb(code, false);
    else if (op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_offset_sf)
        state->offset = cursor_leb(code, true) * machine->data_factor;
    else if (op == DW_CFA_def_cfa_expression)
        define_by_expression(state, cursor_block(code));
    else
        return op == DW_CFA_def_cfa_register;
    return true;
}

/* Runs an instruction whose first operand is a register. */
static void describe_register(struct cfa_machine *machine, unsigned op, struct cursor *code)
{
    static const uint8_t at_bp[] = {DW_OP_breg6, 0};
    struct cfa_state *state = &machine->state;
    uint64_t reg = cursor_leb(code, false);

    switch (op) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        save(state, reg, PLACE_OFFSET,
             cursor_leb(code, op == DW_CFA_offset_extended_sf) * machine->data_factor);
        break;
    case DW_CFA_restore_extended:
        restore(machine, reg);
        break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        save(state, reg, op == DW_CFA_undefined ? PLACE_UNDEFINED : PLACE_SAME, 0);
        break;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        save(state, reg, PLACE_OTHER, cursor_leb(code, false));
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression: {
        bool known = rest_is(cursor_block(code), at_bp, sizeof(at_bp)) && op == DW_CFA_expression;

        save(state, reg, known ? PLACE_AT_BP : PLACE_OTHER, 0);
        break;
    }
    default:
        code->failed = true;
    }
}

static void run_one(struct cfa_machine *machine, unsigned op, struct cursor *code)
{
    if ((op & 0xc0) == DW_CFA_offset) {
        save(&machine->state, op & 0x3f, PLACE_OFFSET,
             cursor_leb(code, false) * machine->data_factor);
    } else if ((op & 0xc0) == DW_CFA_restore) {
        restore(machine, op & 0x3f);
    } else if (op == DW_CFA_remember_state && machine->remembered_count < CFA_SAVED_STATES) {
        machine->remembered[machine->remembered_count++] = machine->state;
    } else if (op == DW_CFA_restore_state && machine->remembered_count) {
        machine->state = machine->remembered[--machine->remembered_count];
    } else if (op == DW_CFA_GNU_args_size) {
        cursor_leb(code, false);
    } else if (op != DW_CFA_nop && !define(machine, op, code)) {
        describe_register(machine, op, code);
    }
}

uint64_t cfa_run(struct cfa_machine *machine, struct cursor *code)
{
    while (code->at < code->end && !code->failed) {
        unsigned op = cursor_fixed(code, 1);

        if ((op & 0xc0) == DW_CFA_advance_loc)
            return (op & 0x3f) * machine->code_factor;
        if (op >= DW_CFA_advance_loc1 && op <= DW_CFA_advance_loc4)
            return cursor_fixed(code, 1 << (op - DW_CFA_advance_loc1)) * machine->code_factor;
        run_one(machine, op, code);
    }
    if (code->failed)
        machine->state.kind = RULE_OTHER;
    return UINT64_MAX;
}

/* A register that is kept elsewhere counts as unchanged: few callers need it. */
static uint64_t slot_of(const struct cfa_state *state, unsigned index)
{
    int64_t offset = state->saved[index].offset;

    if (state->saved[index].place != PLACE_OFFSET || offset >= 0 || offset < -8 * RULE_SLOT_MAX)
        return 0;
    return -offset / 8;
}

uint64_t cfa_rule(const struct cfa_machine *machine)
{
    const struct cfa_state *state = &machine->state;

    if (machine->signal_frame)
        return RULE_SIGNAL;
    if (state->saved[SAVED_RETURN].place == PLACE_UNDEFINED)
        return RULE_ROOT;
    if (state->kind == RULE_OTHER || slot_of(state, SAVED_RETURN) != 1 ||
        state->offset != (int32_t)state->offset ||
        (state->kind == RULE_AT_BP && state->saved[SAVED_BP].place != PLACE_AT_BP))
        return RULE_OTHER;
    return rule_make(state->kind, state->offset, slot_of(state, SAVED_BP),
                     slot_of(state, SAVED_BX));
}
