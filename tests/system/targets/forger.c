/* Writes records of ever new threads into a ring that the library is not using, until dismissed. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "preload/protocol.h"

enum {
    RING = 1,
    RING_WORDS = 1 << 17,
    THREADS = 1 << 19
};

static struct channel *find_channel(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    void *start = NULL;

    while (fgets(line, sizeof(line), maps))
        if (strstr(line, "memfd:memscope-channel"))
            sscanf(line, "%p", &start);
    return start;
}

int main(void)
{
    struct channel *channel = find_channel();
    struct ring *ring = &channel->rings[RING];
    uint64_t *words = channel->words + (size_t)RING * RING_WORDS;
    uint32_t head = 0;

    channel->rings_used = RING + 1;
    for (uint64_t tid = 1; tid <= THREADS && !channel->is_dismissed; tid++) {
        const uint64_t record[] = {RECORD_THREAD, 0, tid, 0, 0};

        while (head - ring->tail > RING_WORDS - 5 && !channel->is_dismissed)
            usleep(1000);
        for (int i = 0; i < 5; i++)
            words[head++ % RING_WORDS] = record[i];
        ring->head = head;
    }
}
