/* The unwind rule for an address: from a cache, from the channel, or by asking memscope for it. */
#pragma once

#include "preload/library/writer.h"

enum {
    RULE_CACHE_BITS = 14,
    RULE_CACHE_SIZE = 1 << RULE_CACHE_BITS,
};

/* No rule has these values. */
#define RULE_NO_CODE UINT64_MAX
#define RULE_UNKNOWN (UINT64_MAX - 1) /* memscope did not answer */

/* Threads share these with no lock. Half of one entry and half of another pass for neither. */
struct cached_rule {
    _Atomic uint64_t check, rule;
};

#pragma GCC visibility push(hidden)
uint64_t find_rule_slowly(struct writer *writer, uint64_t place);
#pragma GCC visibility pop

INLINE uint64_t rule_key(uint64_t place, uint32_t version)
{
    return (place + ((uint64_t)version << 40)) * 0x9e3779b97f4a7c15;
}

INLINE struct cached_rule *cached_rule_at(struct cached_rule *cache, uint64_t key)
{
    return &cache[key >> (64 - RULE_CACHE_BITS)];
}

/* RULE_UNKNOWN if it is not in the cache. */
INLINE uint64_t recall_rule(struct cached_rule *cache, uint64_t place, uint32_t version)
{
    uint64_t key = rule_key(place, version);
    const struct cached_rule *cached = cached_rule_at(cache, key);
    uint64_t rule = load_relaxed(&cached->rule);

    return likely((load_relaxed(&cached->check) ^ rule) == key) ? rule : RULE_UNKNOWN;
}
