#include "account/mappings.h"

#include <search.h>
#include <sys/param.h>
#include <unistd.h>

#include "account/tally.h"

/* What one call has mapped. */
struct mapped_block {
    struct live_block block;
    uint32_t ranges;
    const struct mapped_range *first; /* while they are being listed, the lowest of them */
};

/* A part of a block that is still mapped. The account has them in a tsearch() tree. */
struct mapped_range {
    uint32_t space;
    uint64_t start, end;
    struct mapped_block *owner;
};

/* Ranges never overlap, so one that overlaps the key is the answer to a search. */
static int compare_ranges(const void *left, const void *right)
{
    const struct mapped_range *a = left, *b = right;

    return COMPARE(a->space, b->space) ?: a->end <= b->start ? -1 : a->start >= b->end;
}

static void add_range(struct account *account, struct mapped_range range)
{
    if (range.start < range.end) {
        range.owner->ranges++;
        range.owner->first = NULL;
        tsearch(xmemdup(&range, sizeof(range)), &account->mapped_ranges, compare_ranges);
    }
}

static struct mapped_range *find_range(struct account *account, const struct mapped_range *key)
{
    struct mapped_range **node = tfind(key, &account->mapped_ranges, compare_ranges);

    return node ? *node : NULL;
}

static void destroy_range(void *entry)
{
    struct mapped_range *range = entry;

    range->owner->first = NULL;
    if (--range->owner->ranges == 0)
        free(range->owner);
    free(range);
}

void mappings_deinit(struct account *account)
{
    tdestroy(account->mapped_ranges, destroy_range);
}

void mappings_forget_space(struct account *account, uint32_t space)
{
    for (struct mapped_range all = {space, 0, UINT64_MAX, NULL}, *range;
         (range = find_range(account, &all));) {
        tdelete(range, &account->mapped_ranges, compare_ranges);
        destroy_range(range);
    }
}

/* Gives the bytes that the hole takes out of the range, which has left the tree. */
static int64_t cut(struct account *account, const struct caller *caller, struct mapped_range *range,
                   const struct mapped_range *hole)
{
    struct mapped_block *owner = range->owner;
    uint64_t start = MAX(range->start, hole->start), end = MIN(range->end, hole->end);

    add_range(account, (struct mapped_range){range->space, range->start, start, owner});
    add_range(account, (struct mapped_range){range->space, end, range->end, owner});
    account_post_free(account, caller, &owner->block,
                      (struct sum){end - start, owner->ranges == 1});
    destroy_range(range);
    return end - start;
}

int64_t account_unmap(struct account *account, const struct caller *caller, uint64_t address,
                      uint64_t size, uint64_t entered)
{
    struct mapped_range hole = {caller->space, address, address + 1, NULL}, *range;
    AUTO_VEC VEC(struct mapped_range *) younger = {0};
    int64_t unmapped = 0;

    if (size == WHOLE_MAPPING)
        size = (range = find_range(account, &hole)) ? range->owner->block.amount.bytes : 0;
    hole.end = address + roundup(size, (uint64_t)getpagesize());
    while (size && (range = find_range(account, &hole))) {
        tdelete(range, &account->mapped_ranges, compare_ranges);
        /* Another thread was given these addresses during the call, and reported that first. */
        if (range->owner->block.born > entered)
            vec_push(&younger, range);
        else
            unmapped += cut(account, caller, range, &hole);
    }
    vec_each (spared, &younger)
        tsearch(*spared, &account->mapped_ranges, compare_ranges);
    return unmapped;
}

void account_map(struct account *account, const struct caller *caller, uint64_t address,
                 uint64_t size, uint32_t stack)
{
    account_unmap(account, caller, address, size, UINT64_MAX);
    if (stack == NOT_COUNTED || address + size <= address ||
        stack_store_at(&account->stacks, stack)->is_internal)
        return;

    struct mapped_block owner = {.block =
                                     account_post_block(account, caller, address, size, stack)};

    add_range(account, (struct mapped_range){caller->space, address, address + size,
                                             xmemdup(&owner, sizeof(owner))});
}

static void list_range(const void *node, VISIT order, void *tally)
{
    const struct mapped_range *range = *(struct mapped_range *const *)node;
    struct mapped_block *owner = range->owner;

    if (order != postorder && order != leaf)
        return;
    owner->first = owner->first ?: range;
    tally_add_block(tally,
                    (struct profile_block){range->start, .bytes = range->end - range->start,
                                           .count = owner->first == range,
                                           .sample = owner->block.totals},
                    owner->block.born);
}

void mappings_list(struct account *account, struct tally *tally)
{
    twalk_r(account->mapped_ranges, list_range, tally);
}
