/* Functions that end by jumping to another. With -DLIBRARY, it is a library of just one. */
#include <sys/mman.h>

#include "scenario.h"

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

/* clang-format off */
#ifdef LIBRARY
void *from_library(size_t size) { return malloc(size); }
#else
void *from_library(size_t size);

APART void *thin(size_t size) { return malloc(size); }
APART void *thinner(size_t size) { return thin(size + 1); }
FRAME void *framed(size_t size) { return malloc(size); }
APART void *to_framed(size_t size) { return framed(size + 1); }
APART void *zeroed(size_t size) { return calloc(size, 1); }
APART void *either(size_t size) { return size & 1 ? thin(size) : zeroed(size); }
APART void *sometimes(size_t size) { return size & 1 ? thin(size) : strdup("sixteen letters."); }
void *(*volatile hook)(size_t) = malloc;
APART void *hooked(size_t size) { return hook(size); }
APART void *pool_get(size_t size) { return size > 10000 ? malloc(size) : NULL; }
APART void *from_pool(size_t size) { return pool_get(size + 1); }
__attribute__((cold)) FRAME void complain(void) { USE(0); }
APART void rarely(size_t size) { if (size == 1051) { complain(); USE(malloc(size)); } USE(getpid()); }
APART void *mapper(size_t size) { return mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
/* clang-format on */

int main(void)
{
    USE(malloc(1009));
    USE(thin(1013));
    USE(thinner(1018));
    USE(framed(1021));
    USE(to_framed(1030));
    USE(either(1033));
    USE(sometimes(2));
    USE(hooked(1039));
    USE(from_library(1049));
    USE(from_pool(10006));
    rarely(1051);
    USE(mapper(7 << 16));
    return 0;
}
#endif
