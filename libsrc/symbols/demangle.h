/* Symbols as people read them: C++, Rust's legacy and v0 schemes, D and gfortran's. */
#pragma once

#include <stdbool.h>

/*
 * Each returns a new string. A symbol that is not mangled, or that is too costly to demangle,
 * stands for itself.
 */

/* With parameters and the marks of clones: "f(int) [clone .cold]". */
char *demangle_any_symbol(const char *symbol);

/* The same for C++ and Rust alone, which is what LeakSanitizer's suppressions are matched with. */
char *demangle_symbol(const char *symbol);

/* The function that the symbol is, or is a piece or clone of, without parameters: "f". */
char *demangle_function(const char *symbol);

/* The symbol without the marks of pieces and clones, still mangled. */
char *symbol_stem(const char *symbol);

/* Whether calls to the function arrive at this symbol, as they do not at a .cold piece. */
bool symbol_is_entry(const char *symbol);

/* Whether the arguments are surely those of the source, as they are not for an .isra clone. */
bool symbol_keeps_arguments(const char *symbol);

bool symbol_is_mangled(const char *symbol);
