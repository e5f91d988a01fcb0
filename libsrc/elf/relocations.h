/* What the loader puts into a module's slots. */
#pragma once

#include "base/map.h"
#include "elf/module.h"

/* All zeros, with a module, is unread. */
struct relocations {
    const struct module *module;
    struct map places; /* a slot to its section's index and its own */
    bool read;
};

struct relocation {
    uint32_t type;
    int64_t addend;
    const char *symbol; /* NULL if it names none; lives as long as the module */
    uint64_t address;   /* of the symbol; 0 if another module defines it */
    bool is_function;
};

void relocations_deinit(struct relocations *relocations);

/* All zeros if the loader leaves the slot alone. */
struct relocation relocations_find(struct relocations *relocations, uint64_t slot);
