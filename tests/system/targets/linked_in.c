/* Allocators that are part of the program. They only have the names or the messages of real ones.
 */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#include "scenario.h"

static char heap[1 << 20];

/* clang-format off */
#if defined(MESSAGE)
const char constants[9 << 20] = {1};

int main(void)
{
    USE(constants); USE(MESSAGE); USE(heap);
    USE(mmap); USE(madvise); USE(pthread_key_create); USE(getrusage); USE(clock_gettime);
    USE(malloc(1009));
    return 0;
}
#elif defined(POOL)
POOL void *pool_get(size_t size) { return heap + size; }
void *(*volatile hook)(size_t) = pool_get;
volatile size_t size = 1009;

int main(void) { USE(pool_get(size)); USE(hook(1013)); return 0; }
#elif defined(RPMALLOC)
FRAME void *rpmalloc(size_t size) { return heap + size; }
FRAME void rpfree(void *block) { USE(block); }

int main(void) { USE(rpmalloc(1009)); rpfree(rpmalloc(1013)); return 0; }
#else
FRAME void *mi_malloc(size_t size) { return heap + size; }
FRAME void mi_free(void *block) { USE(block); }
FRAME void mi_heap_destroy(void *whole) { USE(whole); USE(heap); }
FRAME void _mi_heap_destroy_all(void) { mi_heap_destroy(heap); }

#ifdef __x86_64__
/* Its operand is the distance to the function, but it is no call. */
FRAME void lookalike(void) { __asm__(".byte 0xb8; .long mi_heap_destroy - . - 4" ::: "eax"); }
#endif

int main(void) { USE(mi_malloc(1009)); if (DESTROYS) mi_heap_destroy(heap); return 0; }
#endif
