#include <mimalloc.h>

int main(void)
{
    mi_heap_t *heap = mi_heap_new();
    void *block = mi_heap_malloc(heap, 1009);

    mi_heap_destroy(heap);
    return !block;
}
