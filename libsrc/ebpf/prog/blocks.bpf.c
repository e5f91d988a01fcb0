/* The live blocks, and the totals that they add up to. */

#define block_half(block) (SAMPLE_BYTES && !IN_KERNEL ? (block)->half : 0)

static inline struct posting posting_of(struct block *block, u32 kind, s64 sign)
{
    return (struct posting){
        .change = {sign * block->bytes, sign * (IN_KERNEL ? 1 : block->extra)},
        .slack = IN_KERNEL ? block->extra : 0,
        .time = block->born,
        .born = block->born,
        .kind = kind,
        .half = block_half(block),
    };
}

static inline struct accounts accounts_of(struct block *block, u32 number, u32 kind, u64 key,
                                          struct totals *totals)
{
    struct space *space = IN_KERNEL ? NULL : find32(TABLE(SPACES), number);
    u32 gauge = deciding_gauge(kind, block_half(block));

    return (struct accounts){
        .gauges = GLOBALS->gauges,
        .totals = totals,
        .thread = find32(TABLE(SUBTOTALS), block->slot * GAUGES + gauge),
        .pointer = GLOBALS->keep_pointers ? find64(TABLE(POINTERS), key) : NULL,
        .share = space ? &space->share : NULL,
    };
}

static inline void relay(struct block_event event, struct block *block)
{
    event.event.type = EVENT_BLOCK;
    event.born = block->born;
    event.slot = block->slot;
    event.cpu = bpf_get_smp_processor_id();
    send(&event, sizeof(event), wake_if_filling());
}

/* Accounts for the free of a block that has left the table. `thread` is NULL if none freed it. */
static inline void release_block(struct thread *thread, u32 space, u32 kind, u64 key,
                                 struct block *block)
{
    struct totals *totals = find64(TABLE(TOTALS), block->totals);

    if (!totals)
        return;

    struct accounts accounts = accounts_of(block, space, kind, key, totals);
    struct posting posting = posting_of(block, kind, -1);

    posting.time = bpf_ktime_get_ns();
    posting.temporary = thread && thread->last_key == key && thread->last_born == block->born;
    posting.pingpong = block->cpu != (bpf_get_smp_processor_id() & 0x7fff);
    /* The table had no room for the address when the block was born. */
    if (accounts.pointer && accounts.pointer->holding.live.count <= 0)
        accounts.pointer = NULL;
    post_free(&accounts, &posting);
    if (RELAYS)
        relay((struct block_event){{0, space, posting.time},
                                   block_key(key, space),
                                   .is_temporary = posting.temporary},
              block);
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

/* No entry is removed while it has blocks, so a block's key stays good. */
static inline struct totals *find_totals(struct block *block, u32 kind, u64 stack, u64 size,
                                         u64 limit)
{
    u64 gauge = deciding_gauge(kind, block_half(block));

    block->totals = totals_key(stack, size, gauge);

    struct totals *totals = find64(TABLE(TOTALS), block->totals);

    if (totals || ONCE(GLOBALS->totals_used) >= limit)
        return totals;
    if (insert64(TABLE(TOTALS), block->totals, VALUE_OF(ZEROS)) == 0)
        atomic_add(GLOBALS->totals_used, 1);
    totals = find64(TABLE(TOTALS), block->totals);
    if (totals) {
        totals->size = size;
        totals->gauge = gauge;
        store_release(totals->stack, stack);
    }
    return totals;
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

/* Counts the scratch's block under `stack`, or as lost if that is 0 or finds no room. */
static inline void add_block(struct thread *thread, struct scratch *scratch, u32 kind, u64 stack,
                             bool exact_size)
{
    struct block *block = &scratch->block;
    u32 space = scratch->stack.event.space;
    u64 size = exact_size ? scratch->size : size_range(scratch->size);
    struct totals *totals = stack ? find_totals(block, kind, stack, size, MAX_TOTALS) : NULL;

    if (!totals) {
        if (stack)
            lose(LOSS_STACKS);
        stack = lost_stack(space, kind);
        totals =
            find_totals(block, kind, stack, size_range(scratch->size), MAX_TOTALS + TOTALS_RESERVE);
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
    if (GLOBALS->keep_pointers)
        insert64(TABLE(POINTERS), key, VALUE_OF(ZEROS));

    struct accounts accounts = accounts_of(block, space, kind, key, totals);
    struct posting posting = posting_of(block, kind, 1);

    if (accounts.pointer)
        accounts.pointer->stack = stack;
    else if (GLOBALS->keep_pointers)
        lose(LOSS_POINTERS);
    post_allocation(&accounts, &posting);
    if (RELAYS)
        relay((struct block_event){{0, space, block->born},
                                   scratch->address,
                                   scratch->size,
                                   .stack = stack,
                                   .is_wrapped = scratch->wrapped},
              block);
    if (thread) {
        thread->last_key = key;
        thread->last_born = block->born;
    }
}
