/*
 * Frees of pages. The kernel may split a block of 2^order pages with no event, and then free it
 * piece by piece, as it does with huge pages and in alloc_pages_exact(). So a free may concern a
 * part of a block. That block is then halved until the part stands alone, as in a buddy allocator,
 * and the other halves stay as blocks of their own.
 */

/* Blocks are aligned to their size, and so are their struct pages if those have a round size. */
#define CAN_FIND_HEADS ((STRUCT_PAGE_SIZE & (STRUCT_PAGE_SIZE - 1)) == 0)
#define span_of(order) ((u64)STRUCT_PAGE_SIZE << (order))
#define head_of(page, order) (CAN_FIND_HEADS ? (page) & -span_of(order) : (page))

/* For `start --pointers`: the upper half of the block at `lower` gets an address of its own. */
static inline void halve_pointer(u64 lower, u64 upper, s64 bytes)
{
    struct gauge *gauge = &GLOBALS->gauges[GAUGE_OF_KIND + KIND_PAGE];

    insert64(TABLE(POINTERS), block_key(upper, KIND_PAGE), VALUE_OF(ZEROS));

    struct subtotal *from = find64(TABLE(POINTERS), block_key(lower, KIND_PAGE));
    struct subtotal *to = find64(TABLE(POINTERS), block_key(upper, KIND_PAGE));

    if (!from || !to) {
        lose(LOSS_POINTERS);
        return;
    }
    to->stack = from->stack;
    hold(&from->holding, gauge, (struct sum){-bytes, 0});
    hold(&to->holding, gauge, (struct sum){bytes, 1});
}

static inline void count_new_pieces(struct block *block, s64 count)
{
    struct totals *totals = find64(TABLE(TOTALS), block->totals);
    struct subtotal *thread =
        find32(TABLE(SUBTOTALS), block->slot * GAUGES + GAUGE_OF_KIND + KIND_PAGE);
    struct gauge *gauge = &GLOBALS->gauges[GAUGE_OF_KIND + KIND_PAGE];

    if (totals)
        raise_to(&totals->own_peak.count,
                 hold(&totals->holding, gauge, (struct sum){0, count}).count);
    if (thread)
        hold(&thread->holding, gauge, (struct sum){0, count});
}

/* Puts back all of a block that has left the table, but for 2^order pages at `page`. */
static inline void split_block(struct block *block, u64 block_order, u64 page, u64 order)
{
    count_new_pieces(block, block_order - order);
#pragma nounroll
    for (u64 level = PAGE_ORDERS - 1; level-- > 0;) {
        u64 low = order, high = block_order;

        /* Or the verifier follows the loop for each pair of bounds. */
        opaque(low);
        opaque(high);
        if (level - low >= high - low)
            continue;

        u64 lower = head_of(page, level + 1), upper = lower + span_of(level);

        block->bytes = (u64)PAGE_SIZE << level;
        GLOBALS->page_orders[level] = true;
        if (GLOBALS->keep_pointers)
            halve_pointer(lower, upper, block->bytes);
        insert_block(0, KIND_PAGE, lower + upper - head_of(page, level), block);
    }
}

/* The size of the block that holds the page, or 0. */
static inline u64 find_holder(u64 page)
{
#pragma nounroll
    for (u64 order = 0; order < PAGE_ORDERS; order++) {
        if (order && !ONCE(GLOBALS->page_orders[order]))
            continue;

        struct block *block = find64(TABLE(BLOCKS), block_key(head_of(page, order), KIND_PAGE));

        if (block && block->bytes == (u64)PAGE_SIZE << order)
            return ONCE(block->bytes);
    }
    return 0;
}

/* Marks are added up: the low byte counts a slot's splits, and the rest identifies a lone one. */
#define split_mark(head, order) (((head) | (order)) << 8 | 1)
#define split_slot(mark) (GLOBALS->splitting[(mark)*0x9e3779b97f4a7c15 >> (64 - SPLIT_SLOT_BITS)])

/* Whether the page may lie in a block that another CPU has taken out of the table, to split it. */
static inline bool is_being_split(u64 page)
{
#pragma nounroll
    for (u64 order = 1; order < PAGE_ORDERS; order++) {
        if (!ONCE(GLOBALS->page_orders[order]))
            continue;

        u64 mark = split_mark(head_of(page, order), order), sum = ONCE(split_slot(mark));

        if (sum == mark || (sum & 0xff) > 1)
            return true;
    }
    return false;
}

int tp_mm_page_free(struct bpf_raw_tracepoint_args *context)
{
    u64 page = context->args[0], order = context->args[1] % PAGE_ORDERS;
    struct block block;

    if (!counting_frees())
        return 0;

    bool raced = is_being_split(page);
    u64 bytes = find_holder(page);

    if (!bytes) {
        if (raced || is_being_split(page))
            lose(LOSS_SPLIT_PAGES);
        return 0;
    }

    /* From the size, so that the verifier need not go through the rest once for each order. */
    u64 block_order = size_range(bytes / PAGE_SIZE) % PAGE_ORDERS,
        head = head_of(page, block_order);
    u64 mark = split_mark(head, block_order);
    bool is_part = block_order > order;

    if (is_part)
        atomic_add(split_slot(mark), mark);

    bool taken = take_block(block_key(head, KIND_PAGE), &block, false);

    if (block_order < order || (is_part && (!taken || block.bytes != bytes || !CAN_FIND_HEADS)))
        lose(LOSS_SPLIT_PAGES);
    if (taken && is_part && block.bytes == bytes)
        split_block(&block, block_order, page, order);
    if (taken)
        release_kernel_block(KIND_PAGE, page, &block);
    if (is_part)
        atomic_add(split_slot(mark), -mark);
    return 0;
}
