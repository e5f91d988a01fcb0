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

/* A positive `change` allocates, a negative one frees. */
struct movement {
    struct sum change;
    bool temporary, pingpong;
    uint64_t time;
};

static void post(struct holding *holding, struct sum *freed, int64_t peak,
                 const struct movement *movement)
{
    if (holding->epoch < peak) {
        holding->epoch = peak;
        holding->saved = holding->live;
    }
    holding->live.bytes += movement->change.bytes;
    holding->live.count += movement->change.count;
    holding->temporary += movement->temporary;
    holding->pingpong += movement->pingpong;
    freed->bytes -= MIN(movement->change.bytes, 0);
    freed->count -= MIN(movement->change.count, 0);
}

static struct ledger *pointer_ledger(struct mapping_account *account, uint64_t address)
{
    bool added;
    uint64_t *index = map_insert(&account->pointers_by_address, address, &added);

    if (added) {
        *index = account->pointers.count;
        vec_grow(&account->pointers, 1);
    }
    return &account->pointers.items[*index];
}

static void move(struct mapping_account *account, const struct mapped_block *block,
                 const struct movement *movement)
{
    struct kind_total *total = &account->tables->globals->kinds[KIND_MMAP];
    struct totals *totals = &account->totals.items[block->totals];
    struct ledger *ledger = &account->tables->ledgers[block->slot * KINDS + KIND_MMAP];
    int bucket = 0;

    while (bucket < LIFETIMES - 1 && movement->time - block->born >= lifetime_limits_ns[bucket])
        bucket++;
    post(&totals->holding, &totals->freed[bucket], total->peak, movement);
    post(&ledger->holding, &ledger->freed, total->peak, movement);
    if (account->tables->globals->keep_pointers) {
        ledger = pointer_ledger(account, block->address);
        ledger->stack = totals->stack;
        post(&ledger->holding, &ledger->freed, total->peak, movement);
    }
    total->latest = MAX(total->latest, block->born);
    total->live += movement->change.bytes;
    if (total->live > total->peak) {
        total->peak = total->live;
        total->peak_time = movement->time;
    }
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
         &(struct movement){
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
        size = SIZE_RANGE | (size > 1 ? 64 - __builtin_clzll(size - 1) : 0);

    uint64_t *index = map_insert(&account->totals_by_key, hash_mix(seed, size), &added);

    if (added) {
        *index = account->totals.count;
        vec_push(&account->totals, (struct totals){.stack = stack, .size = size});
    }
    return *index;
}

int64_t mapping_account_apply(struct mapping_account *account, const struct mapping_event *event,
                              int64_t stack)
{
    const int64_t *live = &account->tables->globals->kinds[KIND_MMAP].live;
    int64_t unmapped = *live;

    unmap(account, event, event->old_address, event->old_size, event->entered);
    unmapped -= *live;
    unmap(account, event, event->address, event->size, UINT64_MAX);
    if (stack < 0 || !event->size)
        return unmapped;
    struct mapped_block *block = xcalloc(1, sizeof(*block));

    *block = (struct mapped_block){event->address, event->event.time,
                                   totals_index(account, stack, event->size), event->slot,
                                   .cpu = event->cpu};
    *map_insert(&account->latest, block->slot, NULL) = block->born;
    move(account, block, &(struct movement){.change = {event->size, 1}, .time = block->born});
    add_piece(account, (struct mapped_piece){event->event.space, event->address,
                                             event->address + event->size, block});
    return unmapped;
}

void mapping_account_empty(struct mapping_account *account, uint32_t space, uint64_t time)
{
    struct mapping_event event = {.event = {.space = space, .time = time}, .slot = THREAD_SLOTS};

    unmap(account, &event, 0, 1ULL << 63, UINT64_MAX);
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
