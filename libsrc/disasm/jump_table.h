/* The tables of addresses that compilers make for `switch`. */
#pragma once

#include "disasm/machine_code.h"

struct jump_table {
    uint64_t address;
    size_t count; /* at most; SIZE_MAX if the code does not tell */
    /* If `origin` is not 0, it holds distances from there in `unit` bytes, in place of addresses.
     */
    uint64_t origin;
    uint8_t entry_size, unit;
    bool is_signed;
};

/* The table that an indirect jump seems to use. `start` is that of its function. */
bool jump_table_find(struct code *code, uint64_t start, const struct instruction *jump,
                     struct jump_table *table);

/* 0 if the entry is not in the file. */
uint64_t jump_table_entry(const struct code *code, const struct jump_table *table, size_t index);
