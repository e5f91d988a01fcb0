#include "views/table/table_parts.h"

#include <inttypes.h>

#include "base/text.h"

struct page_count {
    uint32_t order;
    const char *migrate_type;
    int64_t hits;
};

/* Not alloc - live, which --older would change. */
static struct amount freed_amount(const struct selection *selection)
{
    struct metrics sum = {0};

    vec_each (sample, &selection->profile->samples)
        if (selection_has_stack(selection, sample->stack))
            metrics_add(&sum, &sample->metrics);
    return (struct amount){sum.alloc.bytes - sum.live.bytes, sum.alloc.count - sum.live.count};
}

static void print_byte_totals(FILE *out, const struct selection *selection)
{
    const struct metrics *total = &selection->totals[selection->kind];

    fprintf(out, "Total bytes requested: %" PRId64 "\n", total->requested);
    fprintf(out, "Total bytes allocated: %" PRId64 "\n", total->alloc.bytes);
    fprintf(out, "Total bytes freed:     %" PRId64 "\n", freed_amount(selection).bytes);
    fprintf(out, "Net total bytes allocated: %" PRId64 "\n", total->live.bytes);
    if (!column_is_lacking(COLUMN_FRAG, selection)) {
        fprintf(out, "Total bytes wasted on internal fragmentation: %" PRId64 "\n",
                total->alloc.bytes - total->requested);
        fprintf(out, "Internal fragmentation: %f%%\n",
                column_cell(COLUMN_FRAG, &(struct table_row){.metrics = *total}).percent);
    }
    fprintf(out, "Cross CPU frees: %" PRId64 "/%" PRId64 "\n", total->pingpong, total->alloc.count);
}

static void print_requests(FILE *out, const char *label, struct amount amount)
{
    fprintf(out, "%-30s: %16" PRId64 "   [ %16" PRId64 " KB ]\n", label, amount.count,
            amount.bytes / 1024);
}

static int compare_migrate_types(const void *left, const void *right)
{
    const struct page_count *a = left, *b = right;

    return strcmp(a->migrate_type, b->migrate_type);
}

static int compare_orders(const void *left, const void *right)
{
    const struct page_count *a = left, *b = right;

    return COMPARE(a->order, b->order) ?: compare_migrate_types(a, b);
}

/* The columns are the migrate types that occur, under the names that the kernel gave. */
static void print_orders(FILE *out, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO_VEC VEC(struct page_count) counts = {0};
    AUTO_VEC VEC(const char *) types = {0};

    vec_each (sample, &profile->samples) {
        const struct profile_stack *stack = &profile->stacks.items[sample->stack];

        if (selection_has_stack(selection, sample->stack) && sample->metrics.alloc.count)
            vec_push(&counts, {stack->order, profile_text(profile, stack->migrate_type),
                               sample->metrics.alloc.count});
    }
    if (!counts.count)
        return;
    vec_sort(&counts, compare_migrate_types);
    fputs("\nOrder", out);
    vec_each (count, &counts) {
        if (types.count && *vec_last(&types) == count->migrate_type)
            continue;
        AUTO_FREE char *name = text_safe(*count->migrate_type ? count->migrate_type : "[unknown]");

        vec_push(&types, count->migrate_type);
        fprintf(out, "  %12s", name);
    }
    fputs("\n-----", out);
    for (size_t i = 0; i < types.count; i++)
        fputs("  ------------", out);
    vec_sort(&counts, compare_orders);
    for (size_t next = 0; next < counts.count;) {
        uint32_t order = counts.items[next].order;

        fprintf(out, "\n%5u", order);
        for (size_t i = 0; i < types.count; i++) {
            int64_t hits = 0;

            while (next < counts.count && counts.items[next].order == order &&
                   counts.items[next].migrate_type == types.items[i])
                hits += counts.items[next++].hits;
            if (hits)
                fprintf(out, "  %12" PRId64, hits);
            else
                fprintf(out, "  %12s", ".");
        }
    }
    fputc('\n', out);
}

void table_print_kmem_summary(const struct page *page)
{
    const struct selection *selection = page->selection;
    const struct metrics *total = &selection->totals[selection->kind];
    AUTO_FREE char *title =
        xasprintf("SUMMARY (%s allocator)",
                  selection->kind == KIND_SLAB ? "SLAB" : memory_kind_names[selection->kind]);

    fprintf(page->out, "\n%s\n%.*s\n", title, (int)strlen(title), "==============================");
    if (selection->kind != KIND_PAGE) {
        print_byte_totals(page->out, selection);
        return;
    }
    print_requests(page->out, "Total allocation requests", total->alloc);
    print_requests(page->out, "Total alloc+freed requests", freed_amount(selection));
    print_requests(page->out, "Total alloc-only requests", total->live);
    print_orders(page->out, selection);
}
