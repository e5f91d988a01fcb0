#include "views/text/memleak.h"

#include <inttypes.h>

#include "base/text.h"

/* All the stacks that read the same, whatever their kind and process. */
struct entry {
    struct amount live;
    uint32_t stack;
};

typedef VEC(struct entry) entry_list;

/* For each location, a number that it shares with those that print the same. */
static uint32_t *number_locations(const struct profile *profile)
{
    uint32_t *numbers = xcalloc(profile->locations.count, sizeof(*numbers));
    struct pool seen = {0};

    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        uint64_t key[] = {location->address, location->symbol, location->symbol_offset,
                          profile->modules.items[location->module].path};

        numbers[i] = pool_add(&seen, key, sizeof(key), NULL);
    }
    pool_deinit(&seen);
    return numbers;
}

static void gather(const struct profile *profile, entry_list *entries)
{
    AUTO_FREE struct amount *live = xcalloc(profile->stacks.count, sizeof(*live));
    AUTO_FREE uint32_t *numbers = number_locations(profile);
    AUTO_VEC VEC(uint32_t) key = {0};
    struct pool seen = {0};

    vec_each (sample, &profile->samples)
        amount_add(&live[sample->stack], sample->metrics.live);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];

        if (live[i].bytes <= 0 && live[i].count <= 0)
            continue;
        key.count = 0;
        uint32_t *words = vec_grow(&key, stack->depth + 1);

        for (uint32_t level = 0; level < stack->depth; level++)
            words[level] = numbers[profile->stack_locations.items[stack->first + level]];
        words[stack->depth] = stack->root;
        uint32_t index = pool_add(&seen, words, key.count * sizeof(*words), NULL);

        if (index < entries->count)
            amount_add(&entries->items[index].live, live[i]);
        else
            vec_push(entries, {live[i], i});
    }
    pool_deinit(&seen);
}

static int compare_bytes(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return COMPARE(a->live.bytes, b->live.bytes)
               ?: COMPARE(a->live.count, b->live.count) ?: COMPARE(a->stack, b->stack);
}

static int compare_counts(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return COMPARE(a->live.count, b->live.count) ?: compare_bytes(a, b);
}

struct listed_block {
    int64_t bytes;
    uint64_t address;
};

static int compare_blocks(const void *left, const void *right)
{
    const struct listed_block *a = left, *b = right;

    return COMPARE(a->bytes, b->bytes) ?: COMPARE(a->address, b->address);
}

static void print_blocks(FILE *out, const struct profile *profile)
{
    AUTO_VEC VEC(struct listed_block) blocks = {0};

    vec_each (block, &profile->blocks)
        vec_push(&blocks, {block->bytes, block->address});
    vec_sort(&blocks, compare_blocks);
    vec_each (block, &blocks)
        fprintf(out, "\taddr = %" PRIx64 " size = %" PRId64 "\n", block->address, block->bytes);
}

static void print_frame(FILE *out, const struct profile *profile,
                        const struct profile_location *location, bool with_address)
{
    const char *path = profile_text(profile, profile->modules.items[location->module].path);

    fputs("\t\t", out);
    if (with_address)
        fprintf(out, "0x%016" PRIx64 "\t", location->address);
    if (location->symbol) {
        print_safe(out, profile_text(profile, location->symbol));
        fprintf(out, "+0x%" PRIx64, location->symbol_offset);
    } else {
        fputs("[unknown]", out);
    }
    if (*path) {
        const char *name = base_name(path);

        /* The kernel's own names for mappings, as [vdso], have their brackets. */
        fputs(*name == '[' ? " " : " [", out);
        print_safe(out, name);
        fputs(*name == '[' ? "" : "]", out);
    }
    fputc('\n', out);
}

static void print_stack(FILE *out, const struct profile *profile, const struct entry *entry,
                        bool addresses)
{
    const struct profile_stack *stack = &profile->stacks.items[entry->stack];

    fprintf(out, "\t%" PRId64 " bytes in %" PRId64 " allocations from stack\n", entry->live.bytes,
            entry->live.count);
    for (uint32_t level = 0; level < stack->depth; level++)
        print_frame(out, profile, profile_stack_location(profile, stack, level), addresses);
    if (!stack->depth)
        fputs("\t\tstack information lost\n", out);
    else if (stack->root == ROOT_TRUNCATED)
        fputs("\t\t[truncated]\n", out);
}

void memleak_print(FILE *out, const struct profile *profile, const struct memleak_format *format,
                   time_t now)
{
    AUTO_VEC entry_list entries = {0};
    size_t first = 0;
    struct tm local;

    localtime_r(&now, &local);
    fprintf(out, "[%02d:%02d:%02d] Top %" PRId64 " stacks with outstanding allocations:\n",
            local.tm_hour, local.tm_min, local.tm_sec, format->top);
    if (format->list_blocks)
        print_blocks(out, profile);
    gather(profile, &entries);
    vec_sort(&entries, format->by_count ? compare_counts : compare_bytes);
    if (format->top < 0)
        first = -(uint64_t)format->top;
    else if (format->top && (uint64_t)format->top < entries.count)
        first = entries.count - format->top;
    for (size_t i = first; i < entries.count; i++)
        print_stack(out, profile, &entries.items[i], format->addresses);
}
