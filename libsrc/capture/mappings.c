#include "capture/mappings.h"

#include <search.h>
#include <sys/param.h>
#include <unistd.h>

#include "profile/profile.h"

/* Pieces never overlap, so one that overlaps a range is the answer to a search for it. */
static int compare_pieces(const void *left, const void *right)
{
    const struct mapped_piece *a = left, *b = right;

    return COMPARE(a->space, b->space) ?: a->end <= b->start ? -1 : a->start >= b->end;
}

static void destroy_piece(void *entry)
{
    struct mapped_piece *piece = entry;

    if (--piece->block->pieces == 0)
        free(piece->block);
    free(piece);
}

void mapping_account_deinit(struct mapping_account *account)
{
    tdestroy(account->pieces, destroy_piece);
    vec_deinit(&account->totals);
    vec_deinit(&account->shares);
    vec_deinit(&account->pointers);
    map_deinit(&account->totals_by_key);
    map_deinit(&account->sizes_by_stack);
    map_deinit(&account->latest);
    map_deinit(&account->pointers_by_address);
}

static void add_piece(struct mapping_account *account, struct mapped_piece piece)
{
    if (piece.start < piece.end) {
        piece.block->pieces++;
        tsearch(xmemdup(&piece, sizeof(piece)), &account->pieces, compare_pieces);
    }
}

static struct subtotal *pointer_subtotal(struct mapping_account *account, uint64_t address)
{
    bool added;
    uint64_t *index = map_insert(&account->pointers_by_address, address, &added);

    if (added) {
        *index = account->pointers.count;
        vec_grow(&account->pointers, 1);
    }
    return &account->pointers.items[*index];
}

struct space_share *mapping_account_share(struct mapping_account *account, uint32_t space)
{
    if (space >= account->shares.count)
        vec_grow(&account->shares, space + 1 - account->shares.count);
    return &account->shares.items[space];
}

static void move(struct mapping_account *account, const struct mapped_block *block,
                 struct posting posting)
{
    struct accounts accounts = {
        .gauges = account->gauges,
        .totals = &account->totals.items[block->totals],
        .thread = &account->tables->subtotals[block->slot * GAUGES + GAUGE_OF_KIND + KIND_MMAP],
        .pointer = account->tables->globals->keep_pointers
                       ? pointer_subtotal(account, block->address)
                       : NULL,
        .share = mapping_account_share(account, block->space),
    };

    posting.kind = KIND_MMAP;
    posting.born = block->born;
    if (accounts.pointer)
        accounts.pointer->stack = accounts.totals->stack;
    (posting.change.bytes > 0 ? post_allocation : post_free)(&accounts, &posting);
}

static void cut(struct mapping_account *account, struct mapped_piece *piece,
                const struct mapped_piece *range, const struct mapping_event *event)
{
    struct mapped_block *block = piece->block;
    uint64_t start = MAX(piece->start, range->start), end = MIN(piece->end, range->end);
    const uint64_t *latest = map_find(&account->latest, block->slot);

    add_piece(account, (struct mapped_piece){piece->space, piece->start, start, block});
    add_piece(account, (struct mapped_piece){piece->space, end, piece->end, block});

    bool last = block->pieces == 1;

    move(account, block,
         (struct posting){
             .change = {-(int64_t)(end - start), -last},
             .temporary = last && event->slot == block->slot && latest && *latest == block->born,
             .pingpong = last && event->cpu != block->cpu,
             .time = event->event.time,
         });
    destroy_piece(piece);
}

/* A block born after `time` was given the range by then, though its news came first. */
static void unmap(struct mapping_account *account, const struct mapping_event *event,
                  uint64_t address, uint64_t size, uint64_t time)
{
    struct mapped_piece range = {event->event.space, address,
                                 address + roundup(size, (uint64_t)getpagesize()), NULL};
    AUTO_VEC VEC(struct mapped_piece *) younger = {0};

    for (void *node; size && (node = tfind(&range, &account->pieces, compare_pieces));) {
        struct mapped_piece *piece = *(struct mapped_piece **)node;

        tdelete(piece, &account->pieces, compare_pieces);
        if (piece->block->born > time)
            vec_push(&younger, piece);
        else
            cut(account, piece, &range, event);
    }
    vec_each (piece, &younger)
        tsearch(*piece, &account->pieces, compare_pieces);
}

static uint32_t totals_index(struct mapping_account *account, uint32_t stack, uint64_t size)
{
    uint64_t *sizes = map_insert(&account->sizes_by_stack, stack, NULL);
    uint64_t seed = hash_mix(1, stack);
    bool added;

    if (!map_find(&account->totals_by_key, hash_mix(seed, size)) && ++*sizes > EXACT_SIZES)
        size = size_range(size);

    uint64_t *index = map_insert(&account->totals_by_key, hash_mix(seed, size), &added);

    if (added) {
        *index = account->totals.count;
        vec_push(&account->totals,
                 (struct totals){.stack = stack, .size = size, .gauge = GAUGE_OF_KIND + KIND_MMAP});
    }
    return *index;
}

static uint64_t size_to_unmap(struct mapping_account *account, const struct mapping_event *event)
{
    struct mapped_piece first = {event->event.space, event->old_address, event->old_address + 1,
                                 NULL};
    struct mapped_piece **found = tfind(&first, &account->pieces, compare_pieces);

    return event->old_size != WHOLE_MAPPING ? event->old_size : found ? (*found)->block->size : 0;
}

int64_t mapping_account_apply(struct mapping_account *account, const struct mapping_event *event,
                              int64_t stack)
{
    const int64_t *live = &account->gauges[GAUGE_OF_KIND + KIND_MMAP].live;
    int64_t unmapped = *live;

    unmap(account, event, event->old_address, size_to_unmap(account, event), event->entered);
    unmapped -= *live;
    unmap(account, event, event->address, event->size, UINT64_MAX);
    if (stack < 0 || !event->size)
        return unmapped;
    struct mapped_block *block = xcalloc(1, sizeof(*block));

    *block = (struct mapped_block){event->address,
                                   event->size,
                                   event->event.time,
                                   event->event.space,
                                   totals_index(account, stack, event->size),
                                   event->slot,
                                   .cpu = event->cpu};
    *map_insert(&account->latest, block->slot, NULL) = block->born;
    move(account, block, (struct posting){.change = {event->size, 1}, .time = block->born});
    add_piece(account, (struct mapped_piece){event->event.space, event->address,
                                             event->address + event->size, block});
    return unmapped;
}

void mapping_account_end(struct mapping_account *account, uint32_t space)
{
    end_share(account->gauges, mapping_account_share(account, space));
}

struct visit {
    void (*visit)(const struct mapped_piece *piece, bool first, void *context);
    void *context;
    uint64_t number;
};

static void visit_node(const void *node, VISIT order, void *context)
{
    const struct visit *visit = context;
    const struct mapped_piece *piece = *(struct mapped_piece *const *)node;

    if (order == postorder || order == leaf) {
        visit->visit(piece, piece->block->listed != visit->number, visit->context);
        piece->block->listed = visit->number;
    }
}

void mapping_account_each(struct mapping_account *account,
                          void (*visit)(const struct mapped_piece *piece, bool first,
                                        void *context),
                          void *context)
{
    twalk_r(account->pieces, visit_node, &(struct visit){visit, context, ++account->visits});
}
