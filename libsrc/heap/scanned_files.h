/* The ELF files that a scanned process has loaded, and the names of their data. */
#pragma once

#include "arch/thread_state.h"
#include "elf/relocations.h"
#include "heap/dump/address_space.h"
#include "process/binaries.h"
#include "types/annotated_code.h"

/* What has been read of one file. It serves every process that loads the file. */
struct module_file {
    struct module *module;
    const char *name; /* without its folder */
    struct image *image;
    const char *allocator; /* the name of one that it defines, or NULL */
    bool is_memscopes;     /* the preloaded library */
    bool may_use_slack;    /* the bytes of a block beyond the size that was asked for */

    Dwarf_CFI *cfi;
    struct annotated_code *code;
    struct relocations relocations;
    struct symbol_table data_symbols;
    bool has_data_symbols;
};

struct module_cache {
    struct capture_options no_options;
    struct binary_cache binaries;
    struct map files; /* struct binary * to struct module_file * */
};

void module_cache_init(struct module_cache *cache);
void module_cache_deinit(struct module_cache *cache);

struct loaded_module {
    uint64_t start, end; /* with its .bss */
    uint64_t bias;       /* an address minus the file's number for it */
    struct module_file *file;
};

typedef VEC(struct loaded_module) module_list; /* in order */

/* Replaces the list's contents. A file that cannot be opened is left out. */
void modules_find(module_list *modules, struct module_cache *cache,
                  const struct address_space *space);

/* The static thread-local storage that each thread has for them. */
uint64_t modules_tls_size(const module_list *modules);

/* The variable or the vtable at an address of the process; NULL if it has no symbol. */
const struct symbol *module_data_symbol(const struct loaded_module *module, uint64_t address);

/* With its DWARF, which is read at the first call. */
struct annotated_code *module_file_code(struct module_file *file);

/* The C library, or its loader. */
bool module_file_is_libc(const struct module_file *file);

/* Whether the thread may be in the middle of changing a heap. */
bool modules_may_be_allocating(const module_list *modules, const struct address_space *space,
                               const struct thread_state *thread);
