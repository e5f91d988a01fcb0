/* An allocator with a prefix. As a library, it uses that when it is loaded. */
#include "scenario.h"

static char heap[1 << 20];
static size_t used;

FRAME void *je_malloc(size_t size)
{
    used += size;
    return heap + used - size;
}

FRAME void je_free(void *block)
{
    USE(block);
}

__attribute__((constructor)) FRAME static void uses_own_heap(void)
{
    USE(je_malloc(1093));
    je_free(je_malloc(500));
    USE(malloc(1097));
}

int main(void)
{
    return 0;
}
