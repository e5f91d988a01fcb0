/* Which allocations are kept, and what each then stands for. */

static inline u64 random_word(void)
{
    return (u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();
}

static inline bool size_wanted(u64 size)
{
    return size >= MIN_SIZE && size <= MAX_SIZE;
}

static inline bool allocation_wanted(u64 size)
{
    return counting_allocations() && size_wanted(size) &&
           (SAMPLE_EVERY == 1 || random_word() % SAMPLE_EVERY == 0);
}

/* Sets the block's bytes and count. False if it is not sampled. */
static inline bool weigh_block(struct block *block, u64 size)
{
    block->bytes = size;
    block->extra = 1;
    if (!SAMPLE_BYTES)
        return true;
    u64 weight = sample_weight(size, SAMPLE_BYTES);

    if (!size || random_word() % weight >= size)
        return false;
    block->bytes = weight;
    block->extra = sample_count(size, weight, random_word());
    block->half = sample_half(size, SAMPLE_BYTES, random_word());
    return true;
}
