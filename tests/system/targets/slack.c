/* The only pointer to a block lies in another block's slack: past the size that was asked for. */
#include <malloc.h>
#include <stdlib.h>

void *volatile *volatile holder;

int main(void)
{
    holder = malloc(56);
    holder[5] = calloc(1, 1000);
#ifdef USES_SLACK
    holder = realloc((void *)holder, 42);
    return malloc_usable_size((void *)holder) < 56;
#else
    free((void *)holder);
    holder = malloc(42); /* the same chunk */
    return 0;
#endif
}
