#include "ebpf/code_ranges.h"

#include <bpf/bpf.h>
#include <endian.h>
#include <sys/param.h>

#include "ebpf/maps.h"

typedef VEC(struct rule_row) row_list;

/* Stores rows as nodes, and adds a row for each node to the level above. */
static int store_level(struct rule_store *store, const struct rule_row *rows, size_t count,
                       row_list *above)
{
    struct rule_node node;

    for (size_t first = 0; first < count; first += NODE_ROWS) {
        memset(&node, 0xff, sizeof(node));
        for (size_t i = 0; i < MIN(count - first, NODE_ROWS); i++) {
            node.addresses[i] = rows[first + i].address;
            node.values[i] = rows[first + i].rule;
        }
        store->nodes++;
        if (table_put(store->fd, &store->nodes, &node))
            return -1;
        vec_push(above, (struct rule_row){rows[first].address, store->nodes});
    }
    return 0;
}

static int store_rules(struct rule_store *store, struct binary *binary)
{
    const struct rules *rules = binary_rules(binary);
    uint64_t first = store->nodes + 1;
    AUTO_VEC row_list leaves = {0}, middle = {0}, top = {0};

    _Static_assert(NODE_LEVELS == 3, "one list for each level");
    if (map_find(&store->top_nodes, binary->id) || !rules->rows.count)
        return 0;
    if (store_level(store, rules->rows.items, rules->rows.count, &leaves) ||
        store_level(store, leaves.items, leaves.count, &middle) ||
        store_level(store, middle.items, middle.count, &top))
        return -1;
    *map_insert(&store->top_nodes, binary->id, NULL) = first << 32 | store->nodes;
    return 0;
}

void rule_store_deinit(struct rule_store *store)
{
    close_pointer(&store->fd);
    map_deinit(&store->top_nodes);
}

void rule_store_forget(struct rule_store *store, const struct binary *binary)
{
    const uint64_t *nodes = map_find(&store->top_nodes, binary->id);

    for (uint32_t node = nodes ? *nodes >> 32 : 0; nodes && node <= (uint32_t)*nodes; node++)
        bpf_map_delete_elem(store->fd, &node);
    map_remove(&store->top_nodes, binary->id);
}

void rule_store_add_image(struct rule_store *store, const struct process_image *image)
{
    vec_each (mapping, &image->mappings)
        if (mapping->binary)
            store_rules(store, mapping->binary);
}

static struct code_range describe(const struct rule_store *store, const struct mapping *mapping)
{
    const struct binary *binary = mapping->binary;
    const struct module *module = binary ? binary->module : NULL;
    struct code_range range = {0};

    if (!mapping->is_gap)
        range.identity = hash_mix(hash_mix(1, binary ? binary->id : 0), mapping->bias) | 1;
    if (module) {
        const uint64_t *top = map_find(&store->top_nodes, binary->id);

        range.base = mapping->bias + binary->rules.base;
        range.root = top ? (uint32_t)*top : 0;
    }
    if (module && module->build_id_address && module->build_id_size >= sizeof(range.mark)) {
        range.mark_address = mapping->bias + module->build_id_address;
        memcpy(&range.mark, module->build_id, sizeof(range.mark));
    }
    return range;
}

/* The trie holds aligned blocks, so a range takes several. A NULL `range` removes them. */
static void set_prefixes(int code_fd, uint32_t space, const struct mapping *mapping,
                         const struct code_range *range)
{
    for (uint64_t at = mapping->start; at < mapping->end && !(at >> ARCH_ADDRESS_BITS);) {
        int bits = MIN(at ? __builtin_ctzll(at) : ARCH_ADDRESS_BITS,
                       63 - __builtin_clzll(mapping->end - at));
        struct code_key key = {MIN(64 - bits + CODE_PLACE_SHIFT, 64),
                               htobe64(code_place(space, at))};

        if (range)
            table_put(code_fd, &key, range);
        else
            bpf_map_delete_elem(code_fd, &key);
        at += 1ULL << bits;
    }
}

/* Both lists are in order of address. `place` is where the search goes on from. */
static bool listed(const struct mapping *wanted, const struct mapping *list, size_t count,
                   size_t *place)
{
    while (*place < count && list[*place].start < wanted->start)
        ++*place;
    if (*place == count)
        return false;
    const struct mapping *found = &list[*place];

    return found->start == wanted->start && found->end == wanted->end &&
           found->binary == wanted->binary && found->bias == wanted->bias &&
           found->is_gap == wanted->is_gap;
}

/* Removes the space's ranges if `image` is NULL. True if one went or changed, so that cached rules
 * may be wrong. */
static bool publish_image(struct code_ranges *ranges, struct published_code *published,
                          const struct process_image *image)
{
    struct rule_store *store = ranges->store;
    int code_fd = ranges->tables->fds[TABLE_CODE];
    uint32_t space = published->space;
    static const struct process_image empty;
    bool removed = false;
    size_t place = 0;

    image = image ?: &empty;
    if (image->version == published->image_version)
        return false;
    vec_each (old, &published->mappings) {
        if (!listed(old, image->mappings.items, image->mappings.count, &place)) {
            set_prefixes(code_fd, space, old, NULL);
            removed = true;
        }
    }
    place = 0;
    vec_each (mapping, &image->mappings) {
        if (listed(mapping, published->mappings.items, published->mappings.count, &place) ||
            (mapping->binary && store_rules(store, mapping->binary)))
            continue;
        struct code_range range = describe(store, mapping);

        set_prefixes(code_fd, space, mapping, &range);
    }
    vec_deinit(&published->mappings);
    vec_append(&published->mappings, image->mappings.items, image->mappings.count);
    published->image_version = image->version;
    return removed;
}

void code_ranges_deinit(struct code_ranges *ranges)
{
    vec_each (published, &ranges->published)
        vec_deinit(&published->mappings);
    vec_deinit(&ranges->published);
}

void code_ranges_note_versions(struct code_ranges *ranges)
{
    vec_each (published, &ranges->published)
        published->version_seen =
            __atomic_load_n(&ranges->tables->spaces[published->space].version, __ATOMIC_ACQUIRE);
}

void code_ranges_add(struct code_ranges *ranges, uint32_t space)
{
    vec_push(&ranges->published, {.space = space});
}

/* For a process that was there before BPF could see it born. */
static void adopt(struct code_ranges *ranges, const struct process *process)
{
    struct tables *tables = ranges->tables;
    int fd = tables->fds[TABLE_PROCESSES];
    uint32_t number;

    if (process->exiting || bpf_map_lookup_elem(fd, &process->pid, &number) == 0)
        return;
    number = __atomic_add_fetch(&tables->globals->spaces_used, 1, __ATOMIC_SEQ_CST);
    if (number >= tables->capacity[TABLE_SPACES])
        return;
    tables->spaces[number] =
        (struct space){.version = hash_mix(number, kernel_now()), .code = number};
    if (bpf_map_update_elem(fd, &process->pid, &number, BPF_NOEXIST))
        return;
    spaces_open(ranges->spaces, number, process->pid, SPACE_FOUND, kernel_now());
    code_ranges_add(ranges, number);
}

/* True if BPF may now trust all of the space's ranges. */
static bool publish(struct code_ranges *ranges, struct published_code *published,
                    const struct process *process)
{
    uint32_t number = published->space;
    struct space *shared = &ranges->tables->spaces[number];
    bool stale = publish_image(ranges, published,
                               process->is_stub || ranges->walks_nothing ? NULL : process->image);

    /* A child stops sharing its parent's ranges, and its part of the cache. */
    if (__atomic_exchange_n(&shared->code, number, __ATOMIC_SEQ_CST) != number || stale) {
        uint64_t fresh = hash_mix(number, kernel_now());

        if (__atomic_exchange_n(&shared->version, fresh, __ATOMIC_SEQ_CST) ==
            published->version_seen)
            published->version_seen = fresh;
    }
    __atomic_store_n(&shared->synced, published->version_seen, __ATOMIC_SEQ_CST);
    return shared->version == published->version_seen;
}

bool code_ranges_update(struct code_ranges *ranges)
{
    struct tracker *tracker = ranges->spaces->tracker;
    bool synced = true;

    vec_each (process, &tracker->processes)
        if (!process->space)
            adopt(ranges, process);
    /* Children first: until then they go by their parent's ranges. */
    for (size_t i = ranges->published.count; i--;) {
        struct published_code *published = &ranges->published.items[i];
        pid_t pid = spaces_at(ranges->spaces, published->space)->pid;
        const struct process *process = tracker_find(tracker, pid);

        if (process && process->space == published->space) {
            synced &= publish(ranges, published, process);
            continue;
        }
        publish_image(ranges, published, NULL);
        /* In case it left before BPF could see that. */
        if (!process && !proc_live_thread(pid))
            bpf_map_delete_elem(ranges->tables->fds[TABLE_PROCESSES], &pid);
        memmove(published, published + 1, (--ranges->published.count - i) * sizeof(*published));
    }
    return !synced;
}
