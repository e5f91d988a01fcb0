/* Which allocations are kept, and what each then stands for. */

/* size / (1 - exp(-size / period)), in fixed point. */
static inline u64 sample_weight(u64 size, u64 period)
{
    if (size / 32 >= period)
        return size;
    if (size < period / 16)
        return period + size / 2 + size * ((size << 16) / period) / (12 << 16);

    /* 1 - exp(-x) for a 1024th of x, then ten doublings of x. One is 2^31. */
    u64 chance = (size << 21) / period;

    chance -= chance * chance >> 32;
    for (int i = 0; i < 10; i++)
        chance = chance * ((1ULL << 32) - chance) >> 31;
    return size * ((1ULL << 51) / chance) >> 20;
}

static inline u64 random_below(u64 limit)
{
    return ((u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % limit;
}

static inline bool size_wanted(u64 size)
{
    return size >= MIN_SIZE && size <= MAX_SIZE;
}

static inline bool allocation_wanted(u64 size)
{
    return counting_allocations() && size_wanted(size) &&
           (SAMPLE_EVERY == 1 || random_below(SAMPLE_EVERY) == 0);
}

/* Sets the block's bytes and count. `period` is 0 unless the sampler has chosen it already. */
static inline bool weigh_block(struct block *block, u64 size, u64 period)
{
    block->bytes = size;
    block->extra = 1;
    if (!SAMPLE_BYTES)
        return true;
    u64 weight = sample_weight(size, period ?: SAMPLE_BYTES);

    if (!size || (!period && random_below(weight) >= size))
        return false;
    /* Rounded at random, so that counts are unbiased too. */
    u64 count = (weight + random_below(size)) / size;

    block->bytes = weight;
    block->extra = count >> 32 ? ~0U : count;
    return true;
}
