// Calls functions that only some allocators, or only their later releases, have.
#include <dlfcn.h>

#include "scenario.h"

template <typename... Arguments>
static inline __attribute__((always_inline)) void *call(const char *name, Arguments... arguments)
{
    void *result = ((void *(*)(Arguments...))dlsym(RTLD_DEFAULT, name))(arguments...);

    USE(result);
    return result;
}

static char text[700001];

FRAME void strings()
{
    char path[4096];

    memset(text, 'x', sizeof(text) - 1);
    call("mi_strdup", text);
    call("mi_strndup", text, 1008UL);
    call("mi_heap_strdup", call("mi_heap_get_default"), "twelve bytes");
    call("mi_realpath", "/usr/../usr", (char *)NULL);
    call("mi_realpath", "/usr", path);
    call("mi_free", call("mi_strdup", "freed"));
}

FRAME void expanded()
{
    void *block = call("mi_malloc", 1000UL);

    call("mi_expand", block, 1021UL);
    call("mi_expand", block, 100000UL);
}

FRAME void grown()
{
    void *block = call("mallocx", 1UL << 20, 0);

    call("xallocx", block, 65536UL, 0UL, 0);
    call("xallocx", block, 65536UL, 900001UL - 65536, 0);
}

FRAME void not_shrunk()
{
    call("xallocx", call("mallocx", 4093UL, 0), 3500UL, 0UL, 0);
}

FRAME void in_place()
{
    grown();
    not_shrunk();
}

FRAME void scalable()
{
    void *block;

    call("scalable_realloc", call("scalable_calloc", 3UL, 5UL), 1009UL);
    call("scalable_aligned_realloc", call("scalable_aligned_malloc", 7UL, 64UL), 1009UL, 64UL);
    call("scalable_posix_memalign", &block, 64UL, 1009UL);
    call("scalable_free", call("scalable_malloc", 101UL));
    call("scalable_aligned_free", call("scalable_aligned_malloc", 103UL, 128UL));
    call("realloc", call("malloc", 11UL), 1009UL);
    call("free", call("malloc", 107UL));
    call("_ZdlPv", call("_Znwm", 109UL));
}

FRAME void hinted()
{
    call("__size_returning_new", 1009UL);
    call("_Znwm12__hot_cold_t", 1009UL, 0);
    call("__alloc_token_1__Znwm", 1009UL);
    call("__alloc_token_malloc", 1009UL, 7UL);
    call("free", call("__alloc_token_0_calloc", 3UL, 5UL));
}

SCENARIOS(SCENARIO(strings), SCENARIO(expanded), SCENARIO(in_place), SCENARIO(scalable),
          SCENARIO(hinted))
