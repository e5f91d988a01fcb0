/* libiberty's demanglers, kept within limits. Its header clashes with base/memory.h. */
#pragma once

#include <stdbool.h>

enum {
    IBERTY_TEXT_SIZE = 32 << 10
};

/* False if the symbol is not valid, or takes too much room or time. */
bool iberty_demangle(const char *symbol, bool parameters, char text[IBERTY_TEXT_SIZE]);
