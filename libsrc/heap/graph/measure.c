/* Adds up the blocks by group, and the resident size by part. */
#include <sys/param.h>

#include "heap/graph/graph.h"
#include "heap/sorted.h"

struct arena_sums {
    struct presence used, free;
    uint64_t releasable;
};

struct measurer {
    const struct graph *graph;
    const struct dump *dump;
    struct map groups; /* a key to an index into the scan's */
    size_t run_cursor;

    struct arena_sums *arenas;
    struct presence mapped_chunks, other_blocks, metadata, stacks;
    struct presence claimed; /* all private memory that has been put into a region */
    struct map free_tails;   /* the start of an area to the resident free heap before it */
};

static void presence_add(struct presence *sum, struct presence more)
{
    sum->resident += more.resident;
    sum->swapped += more.swapped;
}

static struct presence presence_less(struct presence whole, struct presence part)
{
    return (struct presence){whole.resident - MIN(whole.resident, part.resident),
                             whole.swapped - MIN(whole.swapped, part.swapped)};
}

static struct presence presence_of(struct measurer *measurer, uint64_t start, uint64_t end)
{
    return address_space_presence(&measurer->dump->space, start, end, &measurer->run_cursor);
}

static uint32_t group_of(struct measurer *measurer, uint32_t block)
{
    const struct graph *graph = measurer->graph;
    const struct known_block *known = graph_known(graph, block);
    uint64_t size = graph->blocks[block].size, type = graph->type_of[block];
    bool added;
    uint64_t *index = map_insert(&measurer->groups,
                                 known ? 1ULL << 63 | known->group : type << 40 | size, &added);

    if (added) {
        *index = graph->scan->groups.count;
        vec_push(&graph->scan->groups, {known ? known->group : UNTRACED, type, .size = size});
    }
    return *index;
}

/* The pointer holds until the next call. */
static struct metrics *metrics_of(struct measurer *measurer, uint32_t block)
{
    uint32_t group = group_of(measurer, block);

    return &measurer->graph->scan->groups.items[group].metrics;
}

static void link_leaks(struct measurer *measurer)
{
    const struct graph *graph = measurer->graph;
    CLEANUP(map_deinit) struct map links = {0};

    for (uint32_t block = 0; graph->known_of && block < graph->block_count; block++) {
        if (graph->reach[block] != REACH_INDIRECT || !graph_known(graph, graph->leader_of[block]))
            continue;
        uint32_t leader = group_of(measurer, graph->leader_of[block]);
        uint32_t group = group_of(measurer, block);
        uint64_t *link = map_insert(&links, (uint64_t)leader << 32 | group, NULL);

        if (!*link) {
            vec_push(&graph->scan->links, {leader, .group = group});
            *link = graph->scan->links.count;
        }
        amount_add(&graph->scan->links.items[*link - 1].amount,
                   (struct amount){graph_block_size(graph, block), 1});
    }
}

static struct metrics *count_block(struct measurer *measurer, uint32_t block)
{
    const struct graph *graph = measurer->graph;
    struct metrics *metrics = metrics_of(measurer, block);
    uint64_t address = graph->blocks[block].address;
    struct amount amount = {graph_block_size(graph, block), 1};

    amount_add(&metrics->live, amount);
    if (graph->reach[block] != REACH_HELD)
        amount_add(&metrics->leaked, amount);
    if (graph->reach[block] == REACH_INDIRECT)
        amount_add(&metrics->indirect, amount);
    metrics->resident += presence_of(measurer, address, address + amount.bytes).resident;
    return metrics;
}

/* Gives the resident bytes of a run of free heap, in which the allocator may have blocks. */
static uint64_t count_free(struct measurer *measurer, const struct area *area, uint64_t start,
                           uint64_t end)
{
    const struct dump *dump = measurer->dump;
    struct presence free = presence_of(measurer, start, end);
    uint64_t page = dump->space.page_size;

    for (size_t i = first_ending_after(&dump->metadata, start);
         i < dump->metadata.count && dump->metadata.items[i].start < end; i++) {
        struct presence own =
            presence_of(measurer, dump->metadata.items[i].start, dump->metadata.items[i].end);

        presence_add(&measurer->metadata, own);
        free = presence_less(free, own);
    }
    struct arena_sums *arena = &measurer->arenas[area->owner];
    /* malloc_trim() keeps a chunk's links, and leaves the top of all arenas but the main one. */
    bool is_kept_top = area->kind == AREA_CHUNKS && end == area->end && !area->goes_on &&
                       dump->arenas.items[area->owner].number;
    uint64_t first_page = roundup(start + (area->kind == AREA_CHUNKS ? 5 * WORD_SIZE : 0), page);
    uint64_t pages = presence_of(measurer, first_page, end / page * page).resident;

    presence_add(&arena->free, free);
    if (area->kind != AREA_SLAB && !is_kept_top)
        arena->releasable += MIN(pages, free.resident);
    return free.resident;
}

/* Counts the area's blocks, from `*block` on, and the free runs between them. */
static void count_heap_area(struct measurer *measurer, const struct area *area, uint32_t *block)
{
    const struct graph *graph = measurer->graph;
    uint64_t header = area->kind == AREA_CHUNKS ? WORD_SIZE : 0, done = area->start;
    struct metrics *last = NULL;
    bool is_one_block = area->kind != AREA_CHUNKS && area->kind != AREA_SLAB;
    struct presence *used =
        area->owner == NO_OWNER ? &measurer->mapped_chunks : &measurer->arenas[area->owner].used;

    for (; *block < graph->block_count && graph->blocks[*block].address < area->end; ++*block) {
        uint64_t address = graph->blocks[*block].address;
        uint64_t start = MAX(address - header, done);
        uint64_t end = MAX(start, MIN(address + graph->blocks[*block].size, area->end));

        last = count_block(measurer, *block);
        if (is_one_block)
            continue;
        /* The first word of a stretch belongs to no chunk. */
        if (start - done > header)
            last->pinned += count_free(measurer, area, done, start);
        else
            start = done;
        presence_add(used, presence_of(measurer, start, end));
        done = end;
    }
    if (is_one_block && (last || area->owner == NO_OWNER)) {
        presence_add(used, presence_of(measurer, area->start, area->end));
        return;
    }
    uint64_t tail = count_free(measurer, area, done, area->end);

    if (area->kind == AREA_SLAB && last)
        last->pinned += tail;
    if (area->goes_on)
        *map_insert(&measurer->free_tails, area->start, NULL) = tail;
}

/* glibc gives back only the last stretch of an arena, so a block there pins the earlier ones. */
static void charge_free_tails(struct measurer *measurer)
{
    const struct graph *graph = measurer->graph;
    const struct dump *dump = measurer->dump;

    map_each (tail, &measurer->free_tails) {
        const struct area *area = item_holding(&dump->areas, tail->key);

        for (size_t steps = 0; area && steps < measurer->free_tails.count; steps++) {
            area = item_holding(&dump->areas, area->goes_on);

            uint32_t block = area ? count_up_to(&dump->blocks, address, area->start) : NO_NODE;

            if (block < graph->block_count && graph->blocks[block].address < area->end) {
                metrics_of(measurer, block)->pinned += tail->value;
                break;
            }
        }
    }
}

static void count_blocks_outside(struct measurer *measurer, uint32_t *block, uint64_t end)
{
    const struct graph *graph = measurer->graph;

    for (; *block < graph->block_count && graph->blocks[*block].address < end; ++*block) {
        uint64_t start = graph->blocks[*block].address;
        const struct vma *vma = item_holding(&measurer->dump->space.vmas, start);

        count_block(measurer, *block);
        if (vma && vma->kind == VMA_ANONYMOUS && !item_holding(&measurer->dump->areas, start) &&
            !item_holding(&graph->scan->modules, start))
            presence_add(&measurer->other_blocks,
                         presence_of(measurer, start, start + graph->blocks[*block].size));
    }
}

static void count_areas(struct measurer *measurer)
{
    uint32_t block = 0;

    vec_each (area, &measurer->dump->areas) {
        count_blocks_outside(measurer, &block, area->start);
        if (area->kind <= AREA_LAST_HEAP)
            count_heap_area(measurer, area, &block);
        else if (!item_holding(&measurer->graph->scan->modules, area->start))
            presence_add(area->kind == AREA_METADATA ? &measurer->metadata : &measurer->stacks,
                         presence_of(measurer, area->start, area->end));
    }
    count_blocks_outside(measurer, &block, UINT64_MAX);
    charge_free_tails(measurer);
}

static struct profile_region *add_region(struct measurer *measurer, enum memory_part part,
                                         const char *name, struct presence presence)
{
    struct profile *profile = measurer->graph->scan->profile;

    if (!presence.resident && !presence.swapped)
        return NULL;
    vec_push(&profile->regions,
             {0, part, profile_intern(profile, name), presence.resident, presence.swapped, 0});
    return vec_last(&profile->regions);
}

static struct profile_region *claim_region(struct measurer *measurer, enum memory_part part,
                                           const char *name, struct presence presence)
{
    presence_add(&measurer->claimed, presence);
    return add_region(measurer, part, name, presence);
}

static void add_known_regions(struct measurer *measurer)
{
    const struct dump *dump = measurer->dump;

    for (size_t i = 0; i < dump->arenas.count; i++) {
        const struct arena *arena = &dump->arenas.items[i];
        AUTO_FREE char *name =
            xasprintf("%s arena %u", allocator_names[arena->allocator], arena->number);

        claim_region(measurer, PART_HEAP_USED, name, measurer->arenas[i].used);

        struct profile_region *free =
            claim_region(measurer, PART_HEAP_FREE, name, measurer->arenas[i].free);

        if (free)
            free->releasable = measurer->arenas[i].releasable;
    }
    claim_region(measurer, PART_HEAP_USED, "glibc's mapped blocks", measurer->mapped_chunks);
    claim_region(measurer, PART_HEAP_USED, "the window's blocks", measurer->other_blocks);
    claim_region(measurer, PART_HEAP_METADATA, NULL, measurer->metadata);
    claim_region(measurer, PART_STACK, NULL, measurer->stacks);
    vec_each (module, &measurer->graph->scan->modules)
        claim_region(measurer, PART_GLOBALS, module->file->module->path,
                     presence_of(measurer, module->start, module->end));
}

/* The kernel's own figures for the mappings make the parts add up to the resident size. */
static void add_mapped_regions(struct measurer *measurer)
{
    struct presence private = {0};

    vec_each (vma, &measurer->dump->space.vmas) {
        struct presence all = {vma->resident, vma->swapped};
        struct presence own = {vma->anonymous, vma->shared ? 0 : vma->swapped};

        if (vma->kind == VMA_MEMSCOPE) {
            add_region(measurer, PART_MEMSCOPE, NULL, all);
            continue;
        }
        presence_add(&private, own);
        add_region(measurer, vma->kind == VMA_SHARED_MEMORY ? PART_SHARED : PART_FILE, vma->path,
                   presence_less(all, own));
    }
    add_region(measurer, PART_ANONYMOUS, NULL, presence_less(private, measurer->claimed));
}

static int by_part_and_name(const void *left, const void *right)
{
    const struct profile_region *a = left, *b = right;

    return COMPARE(a->part, b->part) ?: COMPARE(a->name, b->name);
}

/* A file has several mappings. */
static void merge_regions(struct profile *profile)
{
    size_t kept = 0;

    vec_sort(&profile->regions, by_part_and_name);
    vec_each (region, &profile->regions) {
        struct profile_region *last = kept ? &profile->regions.items[kept - 1] : NULL;

        if (last && !by_part_and_name(last, region)) {
            last->resident += region->resident;
            last->swapped += region->swapped;
        } else {
            profile->regions.items[kept++] = *region;
        }
    }
    profile->regions.count = kept;
}

void graph_measure(const struct graph *graph)
{
    const struct dump *dump = &graph->scan->dump;
    AUTO_FREE struct arena_sums *arenas = xcalloc(dump->arenas.count + 1, sizeof(*arenas));
    struct measurer measurer = {graph, dump, .arenas = arenas};

    count_areas(&measurer);
    link_leaks(&measurer);
    add_known_regions(&measurer);
    add_mapped_regions(&measurer);
    merge_regions(graph->scan->profile);
    map_deinit(&measurer.groups);
    map_deinit(&measurer.free_tails);
}
