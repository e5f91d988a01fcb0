#include "capture/piece_cache.h"

#include "base/map.h"

enum {
    SLOTS = 4096,
    STACK_BITS = 23,
};

void piece_cache_deinit(struct piece_cache *cache)
{
    free(TAKE(cache->slots));
}

/* The pieces of one stack lie in a row, so they never push each other out. */
static struct stack_piece *slot_of(struct piece_cache *cache, uint64_t address)
{
    cache->slots = cache->slots ?: xcalloc(SLOTS, sizeof(*cache->slots));
    return &cache->slots[(hash_number(address >> STACK_BITS) + address / PIECE_SIZE) % SLOTS];
}

bool piece_cache_put(struct piece_cache *cache, const struct piece_event *piece)
{
    struct stack_piece *slot = slot_of(cache, piece->address);

    if (slot->address == piece->address && memcmp(slot->bytes, piece->bytes, PIECE_SIZE) == 0)
        return false;
    slot->address = piece->address;
    memcpy(slot->bytes, piece->bytes, PIECE_SIZE);
    return true;
}

const struct stack_piece *piece_cache_get(struct piece_cache *cache, uint64_t address)
{
    return slot_of(cache, address);
}
