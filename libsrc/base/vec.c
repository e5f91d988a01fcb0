#include "base/vec.h"

void *vec_reserve_(void *items, size_t count, size_t *capacity, size_t size, size_t more)
{
    char *array;

    memcpy(&array, items, sizeof(array));
    if (!array || more > *capacity - count) {
        size_t needed = count + more, doubled = *capacity ? *capacity * 2 : 4;

        *capacity = needed > doubled ? needed : doubled;
        array = xreallocarray(array, *capacity, size);
        memcpy(items, &array, sizeof(array));
    }
    return array;
}

void *vec_grow_(void *items, size_t *count, size_t *capacity, size_t size, size_t more)
{
    char *array = vec_reserve_(items, *count, capacity, size, more);

    *count += more;
    return memset(array + (*count - more) * size, 0, more * size);
}
