#include "capture/naming.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "capture/tail_frames.h"
#include "profile/moments.h"
#include "symbols/folded.h"

enum {
    MAX_TRACING_DEPTH = 8
};

static const char *const tracing[] = {
    "bpf_trace_run*", "bpf_trampoline_*", "__bpf_trace_*", "__traceiter_*",
    "trace_k*",       "trace_mm_page*",   "trace_percpu*", NULL};

/* For the allocators whose tracepoint gives no call site. */
static const char *const allocating[] = {"*alloc_pages*",
                                         "*alloc_frozen_pages*",
                                         "*folio_alloc*",
                                         "*get_free_page*",
                                         "get_zeroed_page*",
                                         "vma_alloc_*folio*",
                                         "pcpu_alloc*",
                                         "__alloc_percpu*",
                                         "kmem_cache_alloc_bulk*",
                                         NULL};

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

/* The BPF trampoline of fentry often has no name, but it is what a bulk allocator calls. */
static bool is_trampoline(const struct profile *profile, const struct profile_stack *stack,
                          uint32_t level, uint32_t depth)
{
    static const char *const bulk[] = {"*alloc_pages_bulk*", "kmem_cache_alloc_bulk*", NULL};

    return level + 1 < depth && is_one_of(profile, stack, level + 1, bulk) &&
           !is_one_of(profile, stack, level, allocating);
}

/* Its names tell where the tracing's own frames end, and where the allocator's do. */
static void trim_kernel_stack(struct profile *profile, const struct kernel_part *part)
{
    struct profile_stack *stack = &profile->stacks.items[part->stack];
    uint32_t skipped = 0;

    for (uint32_t level = 0; level < MIN(part->depth, MAX_TRACING_DEPTH); level++)
        if (is_one_of(profile, stack, level, tracing) ||
            is_trampoline(profile, stack, level, part->depth))
            skipped = level + 1;
    stack->first += skipped;
    stack->depth -= skipped;
    find_call_site(profile, stack, part->depth - skipped, part->call_site);
}

void name_profile(struct symbolizer *namer, struct typer *typer, struct raw_profile *raw,
                  enum name_detail detail, struct progress *progress)
{
    vec_each (name, &raw->kernel_names)
        symbolizer_learn_kernel_name(namer, raw->profile, name->location, name->text);
    symbolizer_name(namer, raw->profile, raw->sources.items, detail, progress);
    if (detail == NAMES_SOURCE) {
        typer_run(typer, namer, raw->profile, raw->sources.items, progress);
        tail_frames_add(namer, typer, raw, progress);
        folded_frames_name(namer, raw->profile, raw->sources.items);
    }
    vec_each (part, &raw->kernel_parts)
        trim_kernel_stack(raw->profile, part);
    /* Stacks are told apart by their places in files, which are known only now. */
    profile_add_growth(raw->profile);
}
