/*
 * The files that the loader has mapped, and their dynamic symbols. We read those ourselves, since
 * dlsym allocates, takes the loader's lock and overwrites dlerror().
 */
#pragma once

#include <link.h>

#include "preload/library/system.h"

#pragma GCC visibility push(hidden)

struct relocations {
    const ElfW(Rela) * first, *end;
};

struct loaded_module {
    uintptr_t bias;
    const ElfW(Dyn) * dynamic;
    const ElfW(Phdr) * segments; /* NULL if it was found through the link map */
    size_t segment_count;

    ElfW(Sym) * symbols;
    const char *names;
    const uint16_t *versions;
    const uint32_t *gnu_hash, *sysv_hash;
    struct relocations data_relocations, plt_relocations; /* but for the relative ones */
};

/* False if it has no symbols. */
bool module_from_segments(struct loaded_module *module, const struct dl_phdr_info *info);
bool module_from_link(struct loaded_module *module, const struct link_map *link);

/* The default version of a function that the module defines, or NULL. */
ElfW(Sym) * module_function(const struct loaded_module *module, const char *name);
uintptr_t function_address(const struct loaded_module *module, const ElfW(Sym) * symbol);

/* NULL if the module does not define it. */
const void *module_variable(const struct loaded_module *module, const char *name);

size_t module_symbol_count(const struct loaded_module *module);

/* The segment of that type which holds the address, or NULL. */
const ElfW(Phdr) *
    module_segment(const struct loaded_module *module, uint32_t type, uintptr_t address);

bool module_is_ours(const struct loaded_module *module);

/* What the loader keeps for debuggers, with its list of modules. */
const struct r_debug *find_loader_state(void);

#pragma GCC visibility pop
