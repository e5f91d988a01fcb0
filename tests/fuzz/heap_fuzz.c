/* The walkers of heaps, and the analysis. The input damages a copy of a real process's memory. */
#include "../unit/heap_image.h"
#include "fuzz.h"
#include "profile/file/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const commands[] = {"exec ./owners owners",
                                           "exec env LD_PRELOAD=libjemalloc.so.2 ./owners owners",
                                           "exec ./owners mapped", "exec ./owners own_sbrk"};
    static struct heap_image *images[ARRAY_SIZE(commands)];
    struct error err;

    if (!size)
        return 0;
    size_t which = data[0] % ARRAY_SIZE(commands), count = (size - 1) / sizeof(struct damage);
    AUTO_FREE struct damage *damage = xmemdup(data + 1, count * sizeof(*damage));

    images[which] = images[which] ?: heap_image_take(commands[which], &err);

    AUTO_PROFILE struct profile *profile =
        images[which] ? heap_image_scan(images[which], damage, count, &err) : NULL;

    if (!images[which] || (profile && stored_check(profile, &err))) {
        fprintf(stderr, "%s\n", err.message);
        abort();
    }
    return 0;
}
