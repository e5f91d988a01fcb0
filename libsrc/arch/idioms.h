/* Idioms: well-known runs of machine code that say how to unwind, where the CFI does not. */
#pragma once

#include <stddef.h>

#include "arch/arch.h"

struct idiom {
    uint64_t start, end; /* the addresses that the rule holds for */
    uint64_t rule;
};

/*
 * Finds the assembly that starts a thread or a fibre, or returns from a signal handler, in `code`,
 * which is loaded at `address`. Returns how many it stored in `found`, at most `room`.
 */
size_t idioms_find(const uint8_t *code, size_t size, uint64_t address, struct idiom *found,
                   size_t room);

/* By how much the pushes that `code` begins with move the stack pointer. */
uint64_t idiom_pushed_bytes(const uint8_t *code, size_t size);
