// Every way into an allocator. Each scenario keeps blocks of known sizes, and frees others.
#include "scenario.h"

#include <dlfcn.h>
#include <malloc.h>
#include <new>
#include <sys/mman.h>

static volatile size_t impossible = 1UL << 60;
static const std::align_val_t wide{128};

// What a program linked with that allocator would call.
template <typename... Arguments> static inline void *call(const char *name, Arguments... arguments)
{
    return ((void *(*)(Arguments...))dlsym(RTLD_DEFAULT, name))(arguments...);
}

extern "C" {

// 7007 bytes in 7 blocks.
FRAME void plain()
{
    void *block;

    USE(malloc(1001));
    USE(calloc(7, 143));
    USE(realloc(malloc(10), 1001));
    USE(reallocarray(malloc(10), 11, 91));
    USE(memalign(64, 1001));
    USE(valloc(1001));
    USE(posix_memalign(&block, 256, 1001));
    USE(realloc(block, impossible));
    USE(malloc(impossible));
    free(aligned_alloc(64, 128));
}

// 8 x 1009 bytes.
FRAME void operators()
{
    USE(operator new(1009));
    USE(operator new[](1009));
    USE(operator new(1009, std::nothrow));
    USE(operator new[](1009, std::nothrow));
    USE(operator new(1009, wide));
    USE(operator new[](1009, wide));
    USE(operator new(1009, wide, std::nothrow));
    USE(operator new[](1009, wide, std::nothrow));
    USE(operator new(impossible, std::nothrow) == nullptr);
    // Each size is new, so that no later block takes the place of one whose free was missed.
    operator delete(operator new(100));
    operator delete[](operator new[](200));
    operator delete(operator new(300), 300);
    operator delete[](operator new[](400), 400);
    operator delete(operator new(500), std::nothrow);
    operator delete[](operator new[](600), std::nothrow);
    operator delete(operator new(1280, wide), wide);
    operator delete[](operator new[](2560, wide), wide);
    operator delete(operator new(3840, wide), 3840, wide);
    operator delete[](operator new[](5120, wide), 5120, wide);
    operator delete(operator new(6400, wide), wide, std::nothrow);
    operator delete[](operator new[](7680, wide), wide, std::nothrow);
}

// Through the allocator's slow paths too: 3001 x 1013 bytes, and one large block.
FRAME void many()
{
    for (int i = 0; i < 3001; i++)
        USE(operator new(1013));
    USE(operator new(5000011));
}

FRAME void refused()
{
    try {
        USE(operator new(impossible));
        _exit(91);
    } catch (const std::bad_alloc &) {
        USE(operator new(1019));
    }
}

FRAME void mapping()
{
    USE(mmap(nullptr, 12288, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    USE(malloc(50000017));
}

// 3 x 1021 bytes, here and in the next two.
FRAME void own_jemalloc()
{
    USE(call("mallocx", 1021UL, 0));
    USE(call("rallocx", call("mallocx", 10UL, 0), 1021UL, 0));
    void *block = call("mallocx", 1000UL, 0);

    USE(call("xallocx", block, 1021UL, 0UL, 0));
    USE(call("xallocx", block, 100000UL, 0UL, 0));
    call("dallocx", call("mallocx", 100UL, 0), 0);
    call("sdallocx", call("mallocx", 200UL, 0), 200UL, 0);
}

FRAME void own_tcmalloc()
{
    USE(call("tc_malloc_skip_new_handler", 1021UL));
    USE(call("tc_realloc", call("tc_calloc", 3UL, 5UL), 1021UL));
    USE(call("tc_new", 1021UL));
    call("tc_free_sized", call("tc_malloc", 100UL), 100UL);
}

FRAME void own_mimalloc()
{
    void *heap = call("mi_heap_get_default");

    USE(call("mi_zalloc_aligned", 1021UL, 64UL));
    USE(call("mi_heap_recalloc", heap, call("mi_heap_malloc", heap, 10UL), 1UL, 1021UL));
    USE(call("mi_new_n", 1021UL, 1UL));
    USE(call("mi_reallocf", call("mi_malloc", 300UL), (size_t)impossible));
    call("mi_free_size", call("mi_malloc_small", 100UL), 100UL);
}

FRAME void standard()
{
    plain();
    operators();
    many();
    mapping();
}

FRAME void on_glibc()
{
    refused();
    standard();
}

FRAME void on_jemalloc()
{
    on_glibc();
    own_jemalloc();
}

FRAME void on_tcmalloc()
{
    on_glibc();
    own_tcmalloc();
}

// Built as C, its operator new aborts where others throw.
FRAME void on_mimalloc()
{
    standard();
    own_mimalloc();
}

// A pool that throws, catches, ends in memset, and takes its space from malloc.
struct pool {
    char *next;
};

FRAME void *pool_carve(pool *from, size_t size)
{
    if (size > 4096)
        throw std::bad_alloc();
    if (!from->next)
        from->next = (char *)malloc(65536);
    return (from->next += size) - size;
}

__attribute__((noipa)) void *pool_get(pool *from, size_t count, size_t size)
{
    return memset(pool_carve(from, count * size), 0, count * size);
}

FRAME void *pool_try(pool *from, size_t size)
{
    static char reserve[8192];

    try {
        return pool_carve(from, size);
    } catch (const std::bad_alloc &) {
        return reserve;
    }
}

FRAME void pool_put(pool *from, void *block)
{
    USE(from);
    USE(block);
}

// 1031 + 1033 + 5003 bytes.
FRAME void pools()
{
    pool own = {};

    USE(pool_get(&own, 1, 1031));
    pool_put(&own, pool_get(&own, 3, 100));
    try {
        USE(pool_get(&own, 2, 4096));
        _exit(91);
    } catch (const std::bad_alloc &) {
        USE(pool_try(&own, 1033));
    }
    USE(pool_try(&own, 5003));
}

FRAME void loaded_late()
{
    void *library = dlopen("libmimalloc.so", RTLD_NOW);

    checkpoint("loaded\n");
    USE(((void *(*)(size_t))dlsym(library, "mi_malloc"))(1039));
}
}

SCENARIOS(SCENARIO(on_glibc), SCENARIO(on_jemalloc), SCENARIO(on_tcmalloc), SCENARIO(on_mimalloc),
          SCENARIO(pools), SCENARIO(loaded_late))
