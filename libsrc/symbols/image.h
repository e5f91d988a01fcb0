/* All that has been read of one module and its debug files. Each part is read on first use. */
#pragma once

#include "base/progress.h"
#include "symbols/symbol_table.h"

struct image {
    struct module *module;
    struct progress *progress; /* of the call under way, for downloads; may be NULL */

    struct module *debug_file, *mini_file, *shared_file;
    struct symbol_table own, stripped;
    struct debug_info *info;
    const char *debug_problem; /* set by image_debug_info(): a cause and its remedy, or NULL */
    bool sought_debug_file, read_own, read_stripped, read_info;

    struct map names[2]; /* the symbolizer's results by address, for each name_detail */
};

struct image *image_create(struct module *module);
void image_destroy(struct image *image);

struct symbol_table *image_own_symbols(struct image *image);

/* Those that only a debug file or MiniDebugInfo has. */
struct symbol_table *image_stripped_symbols(struct image *image);

const struct symbol *image_symbol_at(struct image *image, uint64_t address);

/* Whether the linker or the compiler folded several functions into the one at the address. */
bool image_is_shared(struct image *image, uint64_t address);

/* NULL if the module has no DWARF. */
struct debug_info *image_debug_info(struct image *image);
