/*
 * Runs call frame instructions, keeping only what a rule can hold. libdw can give the state at one
 * address, but replays the function for each, which takes seconds for a large library.
 */
#pragma once

#include "arch/arch.h"
#include "elf/cursor.h"

#define SYSTEM_CALL_CODE "\x0f\x05"

enum {
    CFA_SAVED_STATES = 16
};

enum cfa_place {
    PLACE_SAME,
    PLACE_UNDEFINED,
    PLACE_OFFSET, /* saved at the CFA plus an offset */
    PLACE_AT_BP,
    PLACE_OTHER,
};

struct cfa_state {
    enum rule_kind kind;
    int64_t offset;
    struct {
        enum cfa_place place;
        int64_t offset;
    } saved[3]; /* bp, bx and the return address */
};

struct cfa_machine {
    uint64_t code_factor, data_factor;
    bool signal_frame;
    struct cfa_state state, initial;
    struct cfa_state remembered[CFA_SAVED_STATES];
    unsigned remembered_count;
};

/*
 * Runs up to the next instruction that advances, and gives the distance, or UINT64_MAX at the end.
 * The state then holds for that distance. After an instruction that it does not know, the rule is
 * RULE_OTHER.
 */
uint64_t cfa_run(struct cfa_machine *machine, struct cursor *code);

uint64_t cfa_rule(const struct cfa_machine *machine);
