/*
 * Names for addresses, and addresses for names. What is read of a module is kept, so later calls
 * are cheap. One thread at a time may use a symbolizer and its modules, which must outlive it.
 */
#pragma once

#include "base/progress.h"
#include "elf/module.h"
#include "profile/profile.h"

struct symbolizer;

struct symbolizer *symbolizer_create(void);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* Where the names of one of a profile's modules come from. */
struct name_source {
    struct module *module; /* NULL for the kernel, a JIT, or a file that could not be opened */
    int root_fd;           /* a JIT: the process's root folder, or -1 */
    int pid;               /* a JIT: the process's own idea of its pid, which names its perf map */
    bool has_no_types;     /* none of its allocations has a type that is worth looking for */
};

enum name_detail {
    NAMES_SYMBOLS, /* one frame for each location; reads no DWARF */
    NAMES_SOURCE,  /* inlined frames, files and lines too */
};

/*
 * Fills in `symbol`, both offsets and the frames of every location, given the rest of it.
 * `sources` has an entry for each of the profile's modules. A location in a MODULE_KERNEL is named
 * from kallsyms, and moved to a module of its own if it lies in a loadable one. When `progress`
 * gives up, the remaining locations get NAMES_SYMBOLS, so the profile is still whole.
 */
void symbolizer_name(struct symbolizer *symbolizer, struct profile *profile,
                     const struct name_source *sources, enum name_detail detail,
                     struct progress *progress);

/* The same for the locations from `first` on. */
void symbolizer_name_from(struct symbolizer *symbolizer, struct profile *profile, size_t first,
                          const struct name_source *sources, enum name_detail detail,
                          struct progress *progress);

/*
 * For the next symbolizer_name(), takes the kernel's own text for a location,
 * "function+0xOFFSET/0xSIZE [module]", over what kallsyms says. A text that names no module is
 * ignored.
 */
void symbolizer_learn_kernel_name(struct symbolizer *symbolizer, const struct profile *profile,
                                  uint32_t location, const char *text);

/* What has been read of the module; see image.h. */
struct image *symbolizer_image(struct symbolizer *symbolizer, struct module *module);

/* Before the module is closed. Only for a symbolizer that has named no profile with it. */
void symbolizer_forget(struct symbolizer *symbolizer, const struct module *module);

/* Whether /proc/kallsyms gives addresses to this process. */
bool symbolizer_sees_kernel(struct symbolizer *symbolizer);

struct function_symbol {
    const char *name; /* without @VERSION; lives as long as the symbolizer */
    uint64_t address, size;
    bool global;
};

enum symbol_reach {
    SYMBOLS_OWN,   /* .dynsym and .symtab of the file itself: quick, even for a large file */
    SYMBOLS_DEBUG, /* those of its debug file too */
};

/* Calls `visit` for each function that the module defines, aliases too, but no ifunc. */
void symbolizer_each_function(struct symbolizer *symbolizer, struct module *module,
                              enum symbol_reach reach,
                              void (*visit)(const struct function_symbol *symbol, void *context),
                              void *context);

/*
 * The same for the entries of the function that a user calls `name`: the symbol's own name, or the
 * demangled one with or without parameters. Clones (.isra, .constprop) count; .cold and .part
 * pieces, which are not entered by a call of the function, do not.
 */
void symbolizer_find_function(struct symbolizer *symbolizer, struct module *module,
                              const char *name,
                              void (*visit)(const struct function_symbol *symbol, void *context),
                              void *context);

/* The names that symbolizer_find_function() accepts and that begin with `prefix`. */
void symbolizer_complete_function(struct symbolizer *symbolizer, struct module *module,
                                  const char *prefix,
                                  void (*visit)(const char *name, void *context), void *context);
