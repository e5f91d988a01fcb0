/* What a function's CFI says of its frame at one instruction. Registers have DWARF's numbers. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

enum saved_place {
    SAVED_UNCHANGED,
    SAVED_UNDEFINED,
    SAVED_AT_OFFSET,   /* at the CFA plus `where` */
    SAVED_AT_REGISTER, /* at the address in register `where` */
    SAVED_ELSEWHERE,
};

/* The canonical frame address (CFA) is the stack pointer that the caller had before its call. */
struct frame_layout {
    uint64_t cfa_register;
    int64_t cfa_offset;
    struct cursor cfa_operations; /* DWARF's, which turn the sum of those two into the CFA */
    struct {
        enum saved_place place;
        int64_t where;
    } saved[ARCH_FOLLOWED_COUNT]; /* the caller's ARCH_FOLLOWED_REGISTERS */
};

/* RULE_OTHER if no rule can say it. */
uint64_t frame_layout_rule(const struct frame_layout *layout);
