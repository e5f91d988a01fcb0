/* The live blocks, and the totals that they add up to. */

#define block_count(block) (IN_KERNEL ? 1 : (s64)(block)->extra)

static inline void hold(struct holding *holding, s64 peak, s64 bytes, s64 count)
{
    s64 epoch = ONCE(holding->epoch);

    if (epoch < peak) {
        s64 held_bytes = ONCE(holding->live.bytes), held_count = ONCE(holding->live.count);

        if (compare_and_swap(holding->epoch, epoch, peak) == epoch) {
            holding->saved.bytes = held_bytes;
            holding->saved.count = held_count;
        }
    }
    atomic_add(holding->live.bytes, bytes);
    atomic_add(holding->live.count, count);
}

static inline void credit(struct holding *holding, s64 peak, struct block *block)
{
    hold(holding, peak, block->bytes, block_count(block));
    if (IN_KERNEL && block->extra)
        atomic_add(holding->slack, block->extra);
}

struct release {
    s64 peak;
    bool temporary, pingpong;
};

static inline void debit(struct holding *holding, struct sum *freed, struct block *block,
                         struct release *release)
{
    hold(holding, release->peak, -block->bytes, -block_count(block));
    atomic_add(freed->bytes, block->bytes);
    atomic_add(freed->count, block_count(block));
    if (release->temporary)
        atomic_add(holding->temporary, block_count(block));
    if (release->pingpong)
        atomic_add(holding->pingpong, block_count(block));
}

static inline u64 lifetime_bucket(u64 ns)
{
    u64 bucket = 0;

#define PASSES(limit)                                                                              \
    ({                                                                                             \
        u64 difference = (limit)-1 - ns;                                                           \
        opaque(difference);                                                                        \
        bucket += difference >> 63;                                                                \
    })
    LIFETIME_LIMITS(PASSES);
    return below_8(bucket);
}

static inline void change_space(u32 number, s64 bytes)
{
    struct space *space = IN_KERNEL ? NULL : find32(TABLE(SPACES), number);

    if (space)
        atomic_add(space->live, bytes);
}

/* Accounts for the free of a block that has left the table. `thread` is NULL if none freed it. */
static inline void release_block(struct thread *thread, u32 space, u32 kind, u64 key,
                                 struct block *block)
{
    struct kind_total *total = &GLOBALS->kinds[kind];
    struct totals *totals = find64(TABLE(TOTALS), block->totals);
    struct release release = {
        .peak = ONCE(total->peak),
        .temporary = thread && thread->last_key == key && thread->last_born == block->born,
        .pingpong = block->cpu != (bpf_get_smp_processor_id() & 0x7fff),
    };

    if (!totals)
        return;
    atomic_add(total->live, -block->bytes);
    change_space(space, -block->bytes);
    debit(&totals->holding, &totals->freed[lifetime_bucket(bpf_ktime_get_ns() - block->born)],
          block, &release);

    struct ledger *ledger = find32(TABLE(LEDGERS), block->slot * KINDS + kind);

    if (ledger)
        debit(&ledger->holding, &ledger->freed, block, &release);
    ledger = GLOBALS->keep_pointers ? find64(TABLE(POINTERS), key) : NULL;
    if (ledger && ledger->holding.live.count > 0)
        debit(&ledger->holding, &ledger->freed, block, &release);
}

/* Moves a block out of the table. Of two threads that try, one succeeds. */
static inline bool take_block(u64 key, struct block *taken, bool only_pool)
{
    struct block *block = find64(TABLE(BLOCKS), key);

    if (!block || (only_pool && !block->pool))
        return false;
    *taken = *block;
    return remove64(TABLE(BLOCKS), key) == 0;
}

static inline u64 size_range(u64 size)
{
    u64 rest = size ? size - 1 : 0, bits = 0;

    /* With no branches, which would multiply the verifier's work. */
    for (u64 shift = 32; shift; shift /= 2) {
        u64 any = -(rest >> shift);

        opaque(any);
        any = (any >> 63) * shift;
        bits += any;
        rest >>= any;
    }
    return SIZE_RANGE | (bits + rest);
}

static inline bool claim_size(struct stack_sizes *sizes, u64 size)
{
#pragma nounroll
    for (int i = 0; i < EXACT_SIZES; i++) {
        u64 claimed = ONCE(sizes->claimed[i]) ?: compare_and_swap(sizes->claimed[i], 0, size + 1);

        if (!claimed || claimed == size + 1)
            return true;
    }
    return false;
}

/* Entries are never removed, so a block's key stays good. */
static inline struct totals *find_totals(struct block *block, u64 stack, u64 size, u64 limit)
{
    block->totals = hash_mix(hash_mix(0, stack), size);

    struct totals *totals = find64(TABLE(TOTALS), block->totals);

    if (totals || ONCE(GLOBALS->totals_used) >= limit)
        return totals;
    if (insert64(TABLE(TOTALS), block->totals, VALUE_OF(ZEROS)) == 0)
        atomic_add(GLOBALS->totals_used, 1);
    totals = find64(TABLE(TOTALS), block->totals);
    if (totals) {
        totals->size = size;
        ONCE(totals->stack) = stack;
    }
    return totals;
}

static inline void raise_total(struct kind_total *total, s64 bytes, u64 now)
{
    s64 live = atomic_fetch_add(total->live, bytes) + bytes;

    /* Each failure means that another thread has raised the peak. */
#pragma nounroll
    for (int attempt = 0; attempt < 8; attempt++) {
        s64 peak = ONCE(total->peak);

        if (live <= peak)
            return;
        if (compare_and_swap(total->peak, peak, live) == peak) {
            total->peak_time = now;
            return;
        }
    }
}

/* Puts a block in the table, and gives its key, or 0. */
static inline u64 insert_block(u32 space, u32 kind, u64 address, struct block *block)
{
    u64 key = block_key(address, IN_KERNEL ? kind : space);
    int error = insert64(TABLE(BLOCKS), key, block);

    /* A full table says so before it looks for the key. */
    if (error) {
        struct block *old = find64(TABLE(BLOCKS), key), missed;

        /* A pool's first block has the address of the heap block that it is cut from. */
        if (old && block->pool && !old->pool)
            key ^= POOL_TAG;
        if (take_block(key, &missed, false)) {
            release_block(NULL, space, kind, key, &missed);
            if (!missed.pool)
                lose(LOSS_MISSED_FREES);
        }
        error = insert64(TABLE(BLOCKS), key, block);
    }
    if (error)
        atomic_add(GLOBALS->losses[error == ERROR_FULL ? LOSS_BLOCKS : LOSS_INSERTS], 1);
    return error ? 0 : key;
}

static inline void credit_pointer(u64 key, u64 stack, s64 peak, struct block *block)
{
    struct ledger *ledger = find64(TABLE(POINTERS), key);

    if (!ledger) {
        insert64(TABLE(POINTERS), key, VALUE_OF(ZEROS));
        ledger = find64(TABLE(POINTERS), key);
    }
    if (!ledger) {
        lose(LOSS_POINTERS);
        return;
    }
    ledger->stack = stack;
    credit(&ledger->holding, peak, block);
}

/* Counts the scratch's block under `stack`, or as lost if that is 0 or finds no room. */
static inline void add_block(struct thread *thread, struct scratch *scratch, u32 kind, u64 stack,
                             bool exact_size)
{
    struct block *block = &scratch->block;
    u32 space = scratch->stack.event.space;
    u64 size = exact_size ? scratch->size : size_range(scratch->size);
    struct totals *totals = stack ? find_totals(block, stack, size, MAX_TOTALS) : NULL;

    if (!totals) {
        if (stack)
            lose(LOSS_STACKS);
        stack = lost_stack(space, kind);
        totals = find_totals(block, stack, size_range(scratch->size), MAX_TOTALS + TOTALS_RESERVE);
    }
    if (!totals) {
        lose(LOSS_INSERTS);
        return;
    }
    block->born = scratch->stack.event.time;
    block->slot = thread ? thread->slot : 0;
    block->cpu = bpf_get_smp_processor_id();

    u64 key = insert_block(space, kind, scratch->address, block);

    if (!key)
        return;
    struct kind_total *total = &GLOBALS->kinds[kind];
    struct ledger *ledger = find32(TABLE(LEDGERS), block->slot * KINDS + kind);
    s64 peak = ONCE(total->peak);

    ONCE(total->latest) = block->born;
    credit(&totals->holding, peak, block);
    if (ledger)
        credit(&ledger->holding, peak, block);
    if (GLOBALS->keep_pointers)
        credit_pointer(key, stack, peak, block);
    change_space(space, block->bytes);
    raise_total(total, block->bytes, block->born);
    if (thread) {
        thread->last_key = key;
        thread->last_born = block->born;
    }
}
