#include "capture/kernel_stacks.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/param.h>

enum {
    MAX_TRACING_DEPTH = 8,
    MAX_KMALLOC_CACHE = 8192,
};

static const char *const tracing[] = {
    "bpf_trace_run*", "bpf_trampoline_*", "__bpf_trace_*", "__traceiter_*",
    "trace_k*",       "trace_mm_page*",   "trace_percpu*", NULL};

/* For the allocators whose tracepoint gives no call site. */
static const char *const allocating[] = {
    "*alloc_pages*",   "*alloc_frozen_pages*", "*folio_alloc*",
    "*get_free_page*", "get_zeroed_page*",     "vma_alloc_*folio*",
    "pcpu_alloc*",     "__alloc_percpu*",      NULL};

static bool is_one_of(const struct profile *profile, const struct profile_stack *stack,
                      uint32_t level, const char *const *patterns)
{
    const char *name = profile_text(profile, profile_stack_location(profile, stack, level)->symbol);

    while (*patterns && fnmatch(*patterns, name, 0))
        patterns++;
    return *patterns;
}

static void find_call_site(const struct profile *profile, struct profile_stack *stack,
                           uint32_t depth, uint64_t call_site)
{
    for (stack->allocator_depth = 0; stack->allocator_depth < depth; stack->allocator_depth++)
        if (profile_stack_location(profile, stack, stack->allocator_depth)->address == call_site)
            return;
    stack->allocator_depth = depth > 1;
    while (stack->allocator_depth + 1 < depth &&
           is_one_of(profile, stack, stack->allocator_depth, allocating))
        stack->allocator_depth++;
}

/* kmalloc's tracepoint has no cache, but its size names the family. */
static char *kmalloc_cache(uint64_t size)
{
    if (size > MAX_KMALLOC_CACHE)
        return xstrdup("kmalloc-large");
    return xasprintf("kmalloc-%" PRIu64 "%s", size < 1024 ? size : size / 1024,
                     size < 1024 ? "" : "k");
}

void kernel_stack_describe(const struct page_names *names, struct profile *profile,
                           struct profile_stack *stack, const struct kept_stack *kept)
{
    uint32_t skipped = 0;

    for (uint32_t level = 0; level < MIN(kept->kernel_depth, MAX_TRACING_DEPTH); level++)
        if (is_one_of(profile, stack, level, tracing))
            skipped = level + 1;
    stack->first += skipped;
    stack->depth -= skipped;
    find_call_site(profile, stack, kept->kernel_depth - skipped, kept->call_site);
    if (kept->kind == KIND_SLAB && kept->detail) {
        AUTO_FREE char *cache = *kept->cache ? xstrdup(kept->cache) : kmalloc_cache(kept->detail);

        stack->cache = profile_intern(profile, cache);
    } else if (kept->kind == KIND_PAGE && kept->end != END_LOST) {
        AUTO_FREE char *gfp = page_names_gfp(names, page_gfp(kept->detail));
        AUTO_FREE char *type = page_names_migrate_type(names, page_migrate_type(kept->detail));

        stack->gfp = profile_intern(profile, gfp);
        stack->migrate_type = profile_intern(profile, type);
        stack->order = page_order(kept->detail);
    }
}
