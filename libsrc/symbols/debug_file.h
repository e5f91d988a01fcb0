/* Finds the files that hold what was stripped from a module. Each function may return NULL. */
#pragma once

#include "base/progress.h"
#include "elf/module.h"

/*
 * By build id or debug link, in the target's root and in ours, and then from debuginfod if
 * DEBUGINFOD_URLS is set. Only a file of the same build is accepted.
 */
struct module *debug_file_find(const struct module *module, struct progress *progress);

/* The same without debuginfod, for a caller that cannot wait for a download. */
struct module *debug_file_find_local(const struct module *module);

/* The file that dwz moved the shared part of `debug`'s DWARF to. */
struct module *debug_file_find_shared(const struct module *debug, const char *path,
                                      const void *build_id, size_t build_id_size,
                                      struct progress *progress);

/* MiniDebugInfo: the symbols in .gnu_debugdata. */
struct module *debug_file_unpack(const struct module *module);
