#include "capture/code.h"

#include <bpf/bpf.h>
#include <endian.h>
#include <sys/param.h>

#include "capture/tables.h"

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
    AUTO_VEC row_list leaves = {0}, middle = {0}, top = {0};

    _Static_assert(NODE_LEVELS == 3, "one list for each level");
    if (binary->top_node || !rules->rows.count)
        return 0;
    if (store_level(store, rules->rows.items, rules->rows.count, &leaves) ||
        store_level(store, leaves.items, leaves.count, &middle) ||
        store_level(store, middle.items, middle.count, &top))
        return -1;
    binary->top_node = store->nodes;
    return 0;
}

void code_store_rules(struct rule_store *store, const struct process_image *image)
{
    vec_each (mapping, &image->mappings)
        if (mapping->binary)
            store_rules(store, mapping->binary);
}

static struct code_range describe(const struct mapping *mapping)
{
    const struct binary *binary = mapping->binary;
    const struct module *module = binary ? binary->module : NULL;
    struct code_range range = {0};

    if (!mapping->is_void)
        range.identity = hash_mix(hash_mix(1, binary ? binary->id : 0), mapping->bias) | 1;
    if (module) {
        range.base = mapping->bias + binary->rules.base;
        range.root = binary->top_node;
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
    for (uint64_t at = mapping->start; at < mapping->end && !(at >> 47);) {
        int bits = MIN(at ? __builtin_ctzll(at) : 47, 63 - __builtin_clzll(mapping->end - at));
        struct code_key key = {64 - bits, htobe64((uint64_t)space << 48 | at)};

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
           found->is_void == wanted->is_void;
}

bool code_publish(struct published_code *published, const struct process_image *image,
                  uint32_t space, int code_fd, struct rule_store *store)
{
    static const struct process_image empty;
    bool removed = false;
    size_t place = 0;

    image = image ?: &empty;
    if (image->version == published->version)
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
        struct code_range range = describe(mapping);

        set_prefixes(code_fd, space, mapping, &range);
    }
    vec_deinit(&published->mappings);
    vec_append(&published->mappings, image->mappings.items, image->mappings.count);
    published->version = image->version;
    return removed;
}
