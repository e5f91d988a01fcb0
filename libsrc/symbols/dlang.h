/* libiberty's demangler for D, kept within limits. */
#pragma once

/* A new string, or NULL if the symbol is not valid or takes too much room. */
char *dlang_demangle_within_limits(const char *symbol);
