/* Leaves one block. With -DMENTIONS, it names allocators and imports what they do, but has none. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#include "scenario.h"

int main(void)
{
#ifdef MENTIONS
    USE("libjemalloc.so.2 <jemalloc>: MALLOC_CONF mimalloc: mi_malloc tcmalloc: tc_malloc");
    USE(madvise);
    USE(sbrk);
    USE(pthread_key_create);
    USE(getrusage);
    USE(clock_gettime);
#endif
    USE(malloc(1009));
    return 0;
}
