/* Preloaded: prints "A size" for each allocation, then "L address path" for each of its frames. */
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static int busy;

static __attribute__((noinline)) void *record(size_t size, void *block)
{
    void *frames[24];

    if (busy++ == 0) {
        int count = backtrace(frames, 24);

        dprintf(1, "A %zu\n", size);
        for (int i = 2; i < count; i++) {
            struct link_map *map;
            Dl_info info;

            if (dladdr1(frames[i], &info, (void **)&map, RTLD_DL_LINKMAP))
                dprintf(1, "L %lx %s\n", (size_t)frames[i] - map->l_addr, info.dli_fname);
        }
    }
    busy--;
    return block;
}

void *malloc(size_t size)
{
    return record(size, __libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return record(count * size, __libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
    return record(size, __libc_realloc(block, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return record(size, __libc_memalign(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    return !(*block = record(size, __libc_memalign(alignment, size)));
}
