#include "arch/frame_layout.h"

#include <dwarf.h>

/* The order of ARCH_FOLLOWED_REGISTERS. */
enum {
    BP,
    BX,
    RETURN_ADDRESS
};

/* The ways in which compilers, linkers and OpenSSL's assembly define the CFA. */
static const struct {
    enum rule_kind kind;
    uint8_t base, size, operations[9];
} forms[] = {
    {RULE_SP, ARCH_DWARF_RSP, 0, {0}},
    {RULE_BP, ARCH_DWARF_RBP, 0, {0}},
    {RULE_BX, ARCH_DWARF_RBX, 0, {0}},
    {RULE_AT_BP, ARCH_DWARF_RBP, 1, {DW_OP_deref}},
    {RULE_AT_SP, ARCH_DWARF_RSP, 3, {DW_OP_deref, DW_OP_plus_uconst, 8}},
    {RULE_PLT,
     ARCH_DWARF_RSP,
     9,
     {DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl,
      DW_OP_plus}},
};

static enum rule_kind kind_of(const struct frame_layout *layout)
{
    size_t size = layout->cfa_operations.end - layout->cfa_operations.at;

    for (size_t i = 0; i < sizeof(forms) / sizeof(*forms); i++)
        if (forms[i].base == layout->cfa_register && forms[i].size == size &&
            (!size || !memcmp(forms[i].operations, layout->cfa_operations.at, size)))
            return forms[i].kind;
    return RULE_OTHER;
}

/* A register that is kept elsewhere counts as unchanged: few callers need it. */
static uint64_t slot_of(const struct frame_layout *layout, unsigned index)
{
    int64_t offset = layout->saved[index].where;

    if (layout->saved[index].place != SAVED_AT_OFFSET || offset >= 0 || offset < -8 * RULE_SLOT_MAX)
        return 0;
    return -offset / 8;
}

uint64_t frame_layout_rule(const struct frame_layout *layout)
{
    enum rule_kind kind = kind_of(layout);
    bool bp_is_at_bp =
        layout->saved[BP].place == SAVED_AT_REGISTER && layout->saved[BP].where == ARCH_DWARF_RBP;

    if (layout->saved[RETURN_ADDRESS].place == SAVED_UNDEFINED)
        return RULE_ROOT;
    if (kind == RULE_OTHER || slot_of(layout, RETURN_ADDRESS) != 1 ||
        layout->cfa_offset != (int32_t)layout->cfa_offset || (kind == RULE_AT_BP && !bp_is_at_bp))
        return RULE_OTHER;
    return rule_make(kind, layout->cfa_offset, slot_of(layout, BP), slot_of(layout, BX));
}
