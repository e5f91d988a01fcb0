/* The second step of a scan, for which the process need not be stopped, nor even alive. */
#include "heap/graph/graph.h"

static int by_address(const void *left, const void *right)
{
    return COMPARE(((const struct known_block *)left)->address,
                   ((const struct known_block *)right)->address);
}

static bool is_walked(const struct dump *dump, const char *allocator)
{
    vec_each (arena, &dump->arenas)
        if (!strcmp(allocator_names[arena->allocator], allocator))
            return true;
    return false;
}

/* glibc has no arena until it is first used, so its heap is known even if none was found. */
static void name_allocators(struct scan *scan)
{
    struct profile_scan *record = scan->profile->scans.items;
    bool glibc = is_walked(&scan->dump, "glibc"), jemalloc = is_walked(&scan->dump, "jemalloc");
    bool has_glibc = glibc;
    const char *unwalked = NULL;

    vec_each (module, &scan->modules) {
        const char *allocator = module->file->allocator;

        if (allocator && !strcmp(allocator, "glibc") && !scan->spares_walkers)
            has_glibc = true;
        else if (allocator && !unwalked && !is_walked(&scan->dump, allocator))
            unwalked = allocator;
    }
    if (!has_glibc && !jemalloc && !unwalked)
        unwalked = "an unknown allocator";
    record->walked = profile_intern(scan->profile, glibc && jemalloc    ? "jemalloc and glibc"
                                                   : jemalloc           ? "jemalloc"
                                                   : glibc || !unwalked ? "glibc"
                                                                        : NULL);
    record->unwalked = profile_intern(scan->profile, unwalked);
    record->threads = scan->dump.threads.count;
}

/* The window's blocks have types from their stacks, and DWARF is slow to read. */
static bool needs_typed_pointers(const struct graph *graph)
{
    return graph->block_count > graph->known->count && !graph->scan->profile->scans.items->at_exit;
}

static int analyse(struct graph *graph, struct error *err)
{
    struct scan_limits *limits = &graph->scan->limits;

    if (limits_check_time(limits, "finding leaks", 0, 0, err))
        return -1;
    graph_find_leaks(graph);
    if (limits_check_time(limits, "finding types", 0, 0, err))
        return -1;
    graph_find_types(graph, needs_typed_pointers(graph));
    graph_measure(graph);
    if (limits_check_time(limits, "finding holders", 0, 0, err))
        return -1;
    graph_find_holders(graph);
    return 0;
}

int scan_analyse(struct scan *scan, known_list *known, bool knows_all, struct progress *progress,
                 struct error *err)
{
    CLEANUP(graph_deinit) struct graph graph = {0};
    known_list none = {0};

    scan->window_knows_all = knows_all;
    scan->untraced_is_inherited = scan->dump.is_fork && scan->profile->scans.items->at_exit;
    scan->limits.progress = progress;
    known = known ?: &none;
    vec_sort(known, by_address);
    dump_remove_marked_blocks(&scan->dump);
    name_allocators(scan);
    if (graph_init(&graph, scan, known, err) || analyse(&graph, err))
        return -1;
    dump_deinit(&scan->dump);
    vec_deinit(&scan->modules);
    return 0;
}
