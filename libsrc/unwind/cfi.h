/*
 * Runs a function's call frame instructions (CFI), keeping only what a rule can hold. libdw can
 * give the state at one address, but replays the function for each, which takes seconds for a large
 * library.
 */
#pragma once

#include "arch/frame_layout.h"

#define CFI_UNKNOWN_REGISTER UINT64_MAX

struct cfi_machine {
    uint64_t code_factor, data_factor;
    struct frame_layout layout, initial, remembered[16];
    unsigned remembered_count;
};

/*
 * Runs up to the next instruction that advances the address, and gives the distance, or UINT64_MAX
 * at the end. `layout` then holds for that distance. After an instruction that it does not know,
 * the CFA is in CFI_UNKNOWN_REGISTER.
 */
uint64_t cfi_run(struct cfi_machine *machine, struct cursor *code);
