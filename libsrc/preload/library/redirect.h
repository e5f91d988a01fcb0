/*
 * Puts hooks in front of functions whose names the library does not export, or which a caller looks
 * up past it: by dlsym on their module, or from a plugin opened with RTLD_DEEPBIND. The defining
 * module's dynamic symbol is changed to lead to the hook, so that every later look-up finds that.
 */
#pragma once

#include "preload/library/dynamic_symbols.h"

#pragma GCC visibility push(hidden)

/* Finds the real functions of the exported hooks. Call it for each module after ours, in order. */
void adopt_exported_hooks(const struct loaded_module *module);

/* True if the module has an allocator, and all of its functions lead to hooks. It may repeat. */
bool redirect_allocator(const struct loaded_module *module);

/* The same for those of `next` that are in this module. */
void redirect_wrapped_functions(const struct loaded_module *module);

/* Leads the slots that the loader has already bound to a hook's real function to the hook. */
void mend_bindings(const struct loaded_module *module);

#pragma GCC visibility pop
