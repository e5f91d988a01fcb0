#include "arch/frame_layout.h"

/* The order of ARCH_FOLLOWED_REGISTERS. */
enum {
    FP,
    LR
};

static bool is_whole_words(int64_t bytes)
{
    return bytes >= 0 && bytes % 8 == 0 && bytes / 8 <= RULE_WORDS_MAX;
}

/* How many words below the CFA the register is saved. 0 if it is not saved so. */
static int64_t slot_of(const struct frame_layout *layout, unsigned index)
{
    int64_t bytes = (int64_t)(0 - (uint64_t)layout->saved[index].where);

    return layout->saved[index].place == SAVED_AT_OFFSET && is_whole_words(bytes) ? bytes / 8 : 0;
}

uint64_t frame_layout_rule(const struct frame_layout *layout)
{
    int64_t lr_slot = slot_of(layout, LR), fp_slot = slot_of(layout, FP);
    int64_t fp_distance = fp_slot - lr_slot;

    if (layout->saved[LR].place == SAVED_UNDEFINED)
        return RULE_ROOT;
    if ((layout->cfa_register != ARCH_DWARF_SP && layout->cfa_register != ARCH_DWARF_FP) ||
        layout->cfa_operations.at != layout->cfa_operations.end ||
        !is_whole_words(layout->cfa_offset) ||
        (!lr_slot && layout->saved[LR].place != SAVED_UNCHANGED))
        return RULE_OTHER;
    /* A frame pointer that is kept elsewhere counts as unchanged: few callers need it. */
    if (!fp_slot || fp_distance < INT8_MIN || fp_distance > INT8_MAX)
        fp_distance = 0;
    return rule_make(layout->cfa_register == ARCH_DWARF_SP ? RULE_SP : RULE_FP, layout->cfa_offset,
                     lr_slot, fp_distance);
}
