/* Where the functions of modules begin, by their unwind tables, which survive stripping. */
#pragma once

#include "base/map.h"
#include "elf/module.h"

/* All zeros is an empty one. Each module is read on first use. */
struct function_starts {
    struct map modules; /* struct module * to range_set * */
};

void function_starts_deinit(struct function_starts *starts);

/* Of the function that holds an address, numbered as in the ELF file. False if none is known. */
bool function_starts_find(struct function_starts *starts, const struct module *module,
                          uint64_t address, uint64_t *start);
