/* Opens two plugins in turn. The second has an ordinary function where the first had mi_zalloc. */
#include <dlfcn.h>
#include <stddef.h>

#ifdef THIRD
#define PLACED __attribute__((aligned(256)))

static char pool[64];

PLACED void *mi_malloc(size_t size)
{
    return pool;
}

PLACED void mi_free(void *block)
{
}

PLACED void *THIRD(size_t size)
{
    return pool + 16;
}
#else
int main(int count, char **arguments)
{
    dlclose(dlopen(arguments[1], RTLD_NOW));

    void *(*ordinary)(size_t) = dlsym(dlopen(arguments[2], RTLD_NOW), "ordinary");

    return !ordinary(1000000007);
}
#endif
