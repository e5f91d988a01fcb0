#include "heap/graph/graph.h"

#include <sys/param.h>

#include "heap/dump/glibc.h"
#include "heap/graph/known_blocks.h"
#include "heap/graph/roots.h"
#include "heap/sorted.h"

enum {
    MOST_SLACK = 2 * CHUNK_HEADER, /* what glibc adds to a block that has no mapping of its own */
};

static const char allocator_root[] = "[allocator]";

struct root_edge {
    uint32_t root;
    struct edge edge;
};

struct builder {
    struct graph *graph;
    struct known_merge merge;
    struct root_finder roots;
    struct block_index index;
    struct map first_words; /* to 1 + an index into the graph's */
    VEC(struct root_edge) root_edges;
    size_t edge_count;
    bool is_unsettled; /* a thread may have been stopped while it moved blocks into its cache */
    bool may_use_slack;
};

static void builder_deinit(struct builder *builder)
{
    known_merge_deinit(&builder->merge);
    root_finder_deinit(&builder->roots);
    block_index_deinit(&builder->index);
    map_deinit(&builder->first_words);
    vec_deinit(&builder->root_edges);
}

/* A pointer to any byte of a block counts, and one to the start of an empty block. */
static uint32_t block_at(const struct builder *builder, uint64_t address)
{
    const struct graph *graph = builder->graph;
    uint32_t started = blocks_up_to(&builder->index, &graph->scan->dump, address),
             block = started - 1;

    if (!started)
        return NO_NODE;
    uint64_t size = MIN(graph_block_size(graph, block), graph->blocks[block].size);

    return address - graph->blocks[block].address < MAX(size, 1) ? block : NO_NODE;
}

static struct edge edge_to(const struct graph *graph, uint32_t target, uint64_t value,
                           uint64_t offset)
{
    return (struct edge){target, MIN(offset / WORD_SIZE, FAR_OFFSET),
                         value == graph->blocks[target].address};
}

static void add_root_edge(struct builder *builder, uint32_t root, uint64_t value, uint64_t offset)
{
    uint32_t target = block_at(builder, value);

    if (target != NO_NODE)
        vec_push(&builder->root_edges, {root, edge_to(builder->graph, target, value, offset)});
}

/* If the word comes again, the block is an array of objects and not one of them. */
static void note_first_word(struct builder *builder, uint32_t block, uint64_t offset,
                            uint64_t value)
{
    struct graph *graph = builder->graph;
    uint32_t *noted = &graph->first_word_of[block];

    if (offset) {
        if (*noted && graph->first_words.items[*noted - 1] == value)
            *noted = 0;
    } else if (item_holding(&graph->scan->modules, value)) {
        uint64_t *id = map_insert(&builder->first_words, value, NULL);

        if (!*id) {
            vec_push(&graph->first_words, value);
            *id = graph->first_words.count;
        }
        *noted = *id;
    }
}

/*
 * Whether the word reaches past the size that was asked for. The chunk's last owner wrote it, and a
 * string that ends in its low bytes makes it point to a block at random. Where much is left over,
 * the block may be the first of a pool, whose other words are in use.
 */
static bool is_stale(const struct builder *builder, uint32_t block, uint64_t offset)
{
    uint64_t size = graph_block_size(builder->graph, block);

    return offset + WORD_SIZE > size && !builder->may_use_slack &&
           builder->graph->blocks[block].size - size <= MOST_SLACK;
}

static void add_block_word(struct builder *builder, uint32_t block, const struct word_cursor *word)
{
    struct graph *graph = builder->graph;
    uint64_t offset = word->place - graph->blocks[block].address;
    uint32_t target = block_at(builder, word->value);

    if (target == NO_NODE)
        note_first_word(builder, block, offset, word->value);
    else if (target != block && !is_stale(builder, block, offset))
        graph->edges[builder->edge_count++] = edge_to(graph, target, word->value, offset);
}

static void add_outside_word(struct builder *builder, const struct word_cursor *word)
{
    const struct area *area = item_holding(&builder->graph->scan->dump.areas, word->place);
    uint64_t offset;

    if (builder->is_unsettled && item_holding(&builder->graph->scan->dump.metadata, word->place))
        add_root_edge(builder, root_named(&builder->roots, allocator_root), word->value, 0);
    if (area && area->kind != AREA_STACK && !item_holding(&builder->merge.pools, word->place))
        return;
    if (block_at(builder, word->value) != NO_NODE) {
        uint32_t root = root_of_place(&builder->roots, word->place, area, &offset);

        add_root_edge(builder, root, word->value, offset);
    }
}

/* The edges overwrite the words, which are never fewer. */
static int add_words(struct builder *builder, struct error *err)
{
    struct graph *graph = builder->graph;
    struct word_list *words = &graph->scan->dump.words;
    struct word_cursor word = {0};
    uint32_t block = 0;

    graph->edges = (struct edge *)words->entries.items;
    for (size_t seen = 0; word_list_next(words, &word); seen++) {
        while (block < graph->block_count &&
               (uint64_t)graph->blocks[block].address + graph->blocks[block].size <= word.place)
            graph->first_edge[++block] = builder->edge_count;
        if (block < graph->block_count && graph->blocks[block].address <= word.place)
            add_block_word(builder, block, &word);
        else
            add_outside_word(builder, &word);
        if (seen % 65536 == 0 && limits_check_time(&graph->scan->limits, "following pointers",
                                                   word.next, words->entries.count, err)) {
            graph->edges = NULL;
            return -1;
        }
    }
    while (block < graph->block_count)
        graph->first_edge[++block] = builder->edge_count;
    memset(words, 0, sizeof(*words));
    return 0;
}

static void add_registers(struct builder *builder, uint32_t index)
{
    const struct scan *scan = builder->graph->scan;
    const struct thread_state *thread = &scan->dump.threads.items[index];
    uint32_t root = root_of_thread(&builder->roots, index);
    /* Within glibc's malloc, the only pointer to a block may be that to its header. */
    bool in_malloc = modules_may_be_allocating(&scan->modules, &scan->dump.space, thread);

    add_root_edge(builder, root, thread->stack_pointer, 0);
    add_root_edge(builder, root, thread->thread_pointer, 0);
    vec_each (word, &thread->vector_words)
        add_root_edge(builder, root, *word & ARCH_POINTER_MASK, 0);
    for (size_t i = 0; i < ARRAY_SIZE(thread->general); i++) {
        add_root_edge(builder, root, thread->general[i] & ARCH_POINTER_MASK, 0);
        if (in_malloc)
            add_root_edge(builder, root, thread->general[i] + CHUNK_HEADER, 0);
    }
}

static void add_other_roots(struct builder *builder)
{
    static const char *const holders[] = {
        [HELD_BY_ALLOCATOR] = allocator_root, [HELD_BY_EPOLL] = "[epoll]"};
    const struct graph *graph = builder->graph;

    for (uint32_t i = 0; i < graph->scan->dump.threads.count; i++)
        add_registers(builder, i);
    vec_each (pointer, &graph->scan->dump.outside_pointers)
        add_root_edge(builder, root_named(&builder->roots, holders[pointer->holder]),
                      pointer->value, 0);
    vec_each (block, &builder->merge.doubtful)
        add_root_edge(builder, root_named(&builder->roots, allocator_root),
                      graph->blocks[*block].address, 0);
}

/* A counting sort puts them after the blocks' edges. */
static void append_root_edges(struct builder *builder)
{
    struct graph *graph = builder->graph;
    AUTO_FREE uint32_t *next = xcalloc(graph->roots.count + 1, sizeof(*next));

    graph->first_edge =
        xreallocarray(graph->first_edge, graph_node_count(graph) + 1, sizeof(*graph->first_edge));
    graph->edges = xreallocarray(graph->edges, builder->edge_count + builder->root_edges.count + 1,
                                 sizeof(*graph->edges));

    uint32_t *first = graph->first_edge + graph->block_count;

    vec_each (edge, &builder->root_edges)
        next[edge->root]++;
    for (size_t i = 0; i < graph->roots.count; i++)
        first[i + 1] = first[i] + TAKE_LEAVING(next[i], first[i]);
    vec_each (edge, &builder->root_edges)
        graph->edges[next[edge->root]++] = edge->edge;
}

/* It surely does not if all its heap is a shared glibc's, and no file asks for a block's room. */
static bool may_use_slack(const struct scan *scan)
{
    bool has_libc = false;

    vec_each (module, &scan->modules) {
        if (module->file->may_use_slack)
            return true;
        has_libc |= module_file_is_libc(module->file);
    }
    vec_each (arena, &scan->dump.arenas)
        if (arena->allocator != ALLOCATOR_GLIBC)
            return true;
    vec_each (vma, &scan->dump.space.vmas)
        if (vma->kind == VMA_FILE && vma->executable && !item_holding(&scan->modules, vma->start))
            return true;
    return !has_libc;
}

int graph_init(struct graph *graph, struct scan *scan, const known_list *known, struct error *err)
{
    CLEANUP(builder_deinit) struct builder builder = {.graph = graph, .roots.graph = graph};
    struct dump *dump = &scan->dump;
    const uint64_t most = INT32_MAX;

    *graph = (struct graph){.scan = scan, .known = known};
    if (dump->blocks.count + known->count > most || dump->words.entries.count > most)
        return fail(err, "the heap has more than 2 billion blocks or pointers, which is the limit");
    if (known->count)
        known_blocks_merge(graph, &builder.merge);
    if (limits_check_memory(&scan->limits, dump_memory_needed(dump), err))
        return -1;
    graph->blocks = dump->blocks.items;
    graph->block_count = dump->blocks.count;
    graph->first_edge = xcalloc(graph->block_count + 1, sizeof(*graph->first_edge));
    graph->first_word_of = xcalloc(graph->block_count + 1, sizeof(*graph->first_word_of));
    vec_each (thread, &dump->threads)
        builder.is_unsettled |= modules_may_be_allocating(&scan->modules, &dump->space, thread);
    builder.may_use_slack = may_use_slack(scan);
    block_index_init(&builder.index, dump);
    if (add_words(&builder, err))
        return -1;
    add_other_roots(&builder);
    append_root_edges(&builder);
    return 0;
}

void graph_deinit(struct graph *graph)
{
    vec_deinit(&graph->roots);
    vec_deinit(&graph->first_words);
    free(graph->known_of);
    free(graph->first_edge);
    free(graph->edges);
    free(graph->first_word_of);
    free(graph->reach);
    free(graph->leader_of);
    free(graph->type_of);
}
