/* How to unwind each instruction of a module, as a sorted table of rules (see arch/arch.h). */
#pragma once

#include "arch/arch.h"
#include "base/vec.h"
#include "elf/module.h"

/* Holds from `address` up to the next row's. */
struct rule_row {
    uint32_t address; /* counted from the table's base */
    uint64_t rule;
} __attribute__((packed));

struct rules {
    uint64_t base; /* as the ELF file numbers it */
    VEC(struct rule_row) rows;
    bool has_gaps_left; /* RULE_NONE may yet give way to an inferred rule */
};

/* Damaged CFI gives fewer rules, never an error. The first row, if there is any, is at 0. */
void rules_read(struct rules *rules, const struct module *module);

/* The same in two steps. The second takes a second for OpenBLAS, whose kernels never allocate. */
void rules_read_described(struct rules *rules, const struct module *module);
void rules_infer_rest(struct rules *rules, const struct module *module);

void rules_deinit(struct rules *rules);

/* `address` is as the ELF file numbers it. */
uint64_t rules_find(const struct rules *rules, uint64_t address);
