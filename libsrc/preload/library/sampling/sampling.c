#include "preload/library/sampling/sampling.h"

#include "base/map.h"
#include "preload/library/sampling/distance.h"
#include "preload/library/writer.h"

uint64_t draw_distance(uint64_t period)
{
    if (!thread.random)
        thread.random = hash_number(hash_number(monotonic_time()) + raw_syscall(SYS_gettid));
    return sample_distance(hash_number(hash_number(++thread.random)), period) + 1;
}

void sampling_adopt(enum wanted wanted, uint64_t period)
{
    if (wanted == WANT_NOTHING) {
        thread.left = UINT64_MAX;
    } else if (thread.wanted == WANT_NOTHING) {
        thread.left = period ? draw_distance(period) : 0;
        thread.latest = 0;
    }
    thread.wanted = wanted;
    thread.frees = wanted == WANT_NOTHING ? FREES_NONE : period ? FREES_MARKED : FREES_ALL;
}
