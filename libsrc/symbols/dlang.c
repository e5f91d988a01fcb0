/*
 * A short symbol can refer to its own parts so that it expands for ever. Unlike libiberty's other
 * demanglers this one allocates, so a timer must not jump out of it. But it allocates through
 * functions that the program supplies, and those can. The strings in hand are then lost.
 */
#include "symbols/dlang.h"

#include <setjmp.h>
#include <string.h>

#include "base/memory.h"

enum {
    MAX_SYMBOL = 2048,        /* the demangler recurses once for each letter at worst */
    MAX_ALLOCATED = 256 << 10 /* in all, for one symbol */
};

/* Declared here because libiberty's headers clash with base/memory.h. */
char *dlang_demangle(const char *symbol, int options);
void *xmalloc(size_t size);
void *xrealloc(void *block, size_t size);

static _Thread_local jmp_buf *way_out;
static _Thread_local size_t allocated;

void *xrealloc(void *block, size_t size)
{
    if (way_out && (allocated += size) > MAX_ALLOCATED)
        longjmp(*way_out, 1);
    return xreallocarray(block, size, 1);
}

void *xmalloc(size_t size)
{
    return xrealloc(NULL, size);
}

char *dlang_demangle_within_limits(const char *symbol)
{
    jmp_buf here;
    char *volatile text = NULL;

    if (strlen(symbol) > MAX_SYMBOL)
        return NULL;
    allocated = 0;
    if (!setjmp(here)) {
        way_out = &here;
        text = dlang_demangle(symbol, 0);
    }
    way_out = NULL;
    return text;
}
