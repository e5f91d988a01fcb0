#include "unwind/cfi.h"

#include <dwarf.h>

#include "base/memory.h"

static const uint8_t followed[ARCH_FOLLOWED_COUNT] = {ARCH_FOLLOWED_REGISTERS};

static void save(struct frame_layout *layout, uint64_t reg, enum saved_place place, uint64_t where)
{
    for (size_t i = 0; i < ARRAY_SIZE(followed); i++) {
        if (followed[i] == reg) {
            layout->saved[i].place = place;
            layout->saved[i].where = where;
        }
    }
}

static void restore(struct cfi_machine *machine, uint64_t reg)
{
    for (size_t i = 0; i < ARRAY_SIZE(followed); i++)
        if (followed[i] == reg)
            machine->layout.saved[i] = machine->initial.saved[i];
}

/* False if the instruction is not one that defines the CFA. */
static bool define(struct cfi_machine *machine, unsigned op, struct cursor *code)
{
    struct frame_layout *layout = &machine->layout;

    if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_register) {
        layout->cfa_register = cursor_leb(code, false);
        layout->cfa_operations = (struct cursor){0};
    }
    if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset) {
        layout->cfa_offset = cursor_leb(code, false);
    } else if (op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_offset_sf) {
        layout->cfa_offset = cursor_leb(code, true) * machine->data_factor;
    } else if (op == DW_CFA_def_cfa_expression) {
        layout->cfa_operations = cursor_block(code);
        layout->cfa_register = cursor_fixed(&layout->cfa_operations, 1) - DW_OP_breg0;
        layout->cfa_offset = cursor_leb(&layout->cfa_operations, true);
    } else {
        return op == DW_CFA_def_cfa_register;
    }
    return true;
}

/* Runs an instruction whose first operand is a register. */
static void describe_register(struct cfi_machine *machine, unsigned op, struct cursor *code)
{
    struct frame_layout *layout = &machine->layout;
    uint64_t reg = cursor_leb(code, false);

    switch (op) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        save(layout, reg, SAVED_AT_OFFSET,
             cursor_leb(code, op == DW_CFA_offset_extended_sf) * machine->data_factor);
        break;
    case DW_CFA_restore_extended:
        restore(machine, reg);
        break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        save(layout, reg, op == DW_CFA_undefined ? SAVED_UNDEFINED : SAVED_UNCHANGED, 0);
        break;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        save(layout, reg, SAVED_ELSEWHERE, cursor_leb(code, false));
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression: {
        struct cursor sum = cursor_block(code);
        uint64_t base = cursor_fixed(&sum, 1) - DW_OP_breg0;
        bool plain = op == DW_CFA_expression && !cursor_leb(&sum, true) && sum.at == sum.end;

        save(layout, reg, plain ? SAVED_AT_REGISTER : SAVED_ELSEWHERE, base);
        break;
    }
    default:
        code->failed = true;
    }
}

static void run_one(struct cfi_machine *machine, unsigned op, struct cursor *code)
{
    if ((op & 0xc0) == DW_CFA_offset) {
        save(&machine->layout, op & 0x3f, SAVED_AT_OFFSET,
             cursor_leb(code, false) * machine->data_factor);
    } else if ((op & 0xc0) == DW_CFA_restore) {
        restore(machine, op & 0x3f);
    } else if (op == DW_CFA_remember_state &&
               machine->remembered_count < ARRAY_SIZE(machine->remembered)) {
        machine->remembered[machine->remembered_count++] = machine->layout;
    } else if (op == DW_CFA_restore_state && machine->remembered_count) {
        machine->layout = machine->remembered[--machine->remembered_count];
    } else if (op == DW_CFA_GNU_args_size) {
        cursor_leb(code, false);
    } else if (op != DW_CFA_nop && !ARCH_CFI_TELLS_OF_SIGNING(op) && !define(machine, op, code)) {
        describe_register(machine, op, code);
    }
}

uint64_t cfi_run(struct cfi_machine *machine, struct cursor *code)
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
        machine->layout.cfa_register = CFI_UNKNOWN_REGISTER;
    return UINT64_MAX;
}
