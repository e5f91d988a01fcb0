/* The seed of the ELF fuzzer: a small allocator, with frames of several shapes. */
#include <alloca.h>
#include <stddef.h>

void *take(size_t size, void *hint);
void give(void *block);

void *malloc(size_t size)
{
    _Alignas(64) char aligned[64];

    return size ? take(size, size > 64 ? alloca(size) : aligned) : NULL;
}

void free(void *block)
{
    if (block)
        give(block);
}

void *realloc(void *block, size_t size)
{
    char large[100000];
    void *moved = take(size, large);

    if (moved)
        give(block);
    return moved;
}

/* operator new */
void *_Znwm(size_t size)
{
    return malloc(size ? size : 1);
}
