#include "ebpf/maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* What is preallocated is kept smaller. */
    THREADS_ON_DEMAND = 1 << 16,
    THREADS_PREALLOCATED = 1 << 12,
    NODES_ON_DEMAND = 1 << 17,
    NODES_PREALLOCATED = 1 << 14,
    SPACES_WITHOUT_CHILDREN = 1 << 12,
    MAX_CODE_PREFIXES = 1 << 22,
    MAX_NAMED = 1 << 16,
    BATCH = 1 << 13,
    PUT_ATTEMPTS = 20,
};

struct table_spec {
    const char *name;
    enum bpf_map_type type;
    uint32_t key_size, value_size, capacity, flags;
};

#define ARRAY(name, size, count, flags)                                                            \
    {                                                                                              \
        name, BPF_MAP_TYPE_ARRAY, 4, size, count, flags                                            \
    }
#define HASH(name, key, size, count)                                                               \
    {                                                                                              \
        name, BPF_MAP_TYPE_HASH, key, size, count, hash_flags                                      \
    }

static int create(const struct table_spec *spec, struct error *err)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = spec->flags);
    AUTO_FREE char *name = xasprintf("ms_%s", spec->name);
    AUTO_FREE char *what = xasprintf("create the table of %s", spec->name);
    int fd = bpf_map_create(spec->type, name, spec->key_size, spec->value_size, spec->capacity,
                            &options);

    return fd < 0 ? fail_in_kernel(err, what) : fd;
}

int tables_create_nodes(const struct kernel *kernel, struct error *err)
{
    uint32_t hash_flags = kernel->tables_on_demand ? BPF_F_NO_PREALLOC : 0;

    return create(&(struct table_spec)HASH("rules", 4, sizeof(struct rule_node),
                                           hash_flags ? NODES_ON_DEMAND : NODES_PREALLOCATED),
                  err);
}

static size_t mapped_size(const struct tables *tables, enum table table)
{
    return (size_t)tables->capacity[table] * tables->value_size[table];
}

static void *map_array(const struct tables *tables, enum table table)
{
    void *values = mmap(NULL, mapped_size(tables, table), PROT_READ | PROT_WRITE, MAP_SHARED,
                        tables->fds[table], 0);

    if (values == MAP_FAILED)
        return NULL;
    madvise(values, mapped_size(tables, table), MADV_DONTFORK);
    return values;
}

static int create_all(struct tables *tables, const struct capture_options *options,
                      const struct program_shape *shape, bool on_demand, bool pointers,
                      struct error *err)
{
    uint32_t hash_flags = on_demand ? BPF_F_NO_PREALLOC : 0;
    uint32_t thread_size = THREAD_SIZE(shape->has_target ? shape->max_frames : 0);
    uint32_t python_size = PYTHON_THREAD_SIZE(shape->max_frames);
    uint32_t threads = on_demand || !shape->has_target ? THREADS_ON_DEMAND : THREADS_PREALLOCATED;
    uint32_t python_threads = options->max_threads ?: threads / 8;
    uint32_t addresses = on_demand ? options->max_allocations : options->max_allocations / 4 + 1;
    uint32_t spaces = shape->follows_children ? MAX_SPACES : SPACES_WITHOUT_CHILDREN;
    const struct table_spec specs[TABLE_COUNT] = {
        [TABLE_GLOBALS] = ARRAY("globals", sizeof(struct globals), 1, BPF_F_MMAPABLE),
        [TABLE_ZEROS] =
            ARRAY("zeros", MAX(MAX(thread_size, python_size), sizeof(struct totals)), 1, 0),
        [TABLE_EVENTS] = {"events", BPF_MAP_TYPE_RINGBUF, 0, 0, shape->ring_size, 0},
        [TABLE_PROCESSES] = HASH("processes", 4, 4, spaces),
        [TABLE_SPACES] = ARRAY("spaces", sizeof(struct space), spaces, BPF_F_MMAPABLE),
        [TABLE_THREADS] = HASH("threads", 8, thread_size, options->max_threads ?: threads),
        [TABLE_SCRATCH] = {"scratch", BPF_MAP_TYPE_PERCPU_ARRAY, 4, SCRATCH_SIZE(KERNEL_DEPTH),
                           SCRATCH_AREAS, 0},
        [TABLE_NAMES] = ARRAY("names", sizeof(struct thread_name), THREAD_SLOTS, BPF_F_MMAPABLE),
        [TABLE_SUBTOTALS] =
            ARRAY("subtotals", sizeof(struct subtotal), THREAD_SLOTS * GAUGES, BPF_F_MMAPABLE),
        [TABLE_BLOCKS] = HASH("blocks", 8, sizeof(struct block), options->max_allocations),
        [TABLE_STACKS] = HASH("stacks", 8, sizeof(struct stack_sizes), options->max_stacks),
        [TABLE_TOTALS] =
            HASH("totals", 8, sizeof(struct totals), shape->max_totals + TOTALS_RESERVE),
        [TABLE_POINTERS] = HASH("pointers", 8, sizeof(struct subtotal), pointers ? addresses : 1),
        [TABLE_CODE] = {"code", BPF_MAP_TYPE_LPM_TRIE, sizeof(struct code_key),
                        sizeof(struct code_range), MAX_CODE_PREFIXES, BPF_F_NO_PREALLOC},
        [TABLE_CACHE] = ARRAY("cache", sizeof(struct cached_rule) << CACHE_BITS, 1, 0),
        [TABLE_POOL_CALLS] = HASH("pool_calls", 8, CALL_SIZE,
                                  options->allocators.count ? options->max_threads ?: threads : 1),
        [TABLE_PROBE_WALKER] = {"probe_walker", BPF_MAP_TYPE_PROG_ARRAY, 4, 4, WALKER_SLOTS, 0},
        [TABLE_WALKER] = {"walker", BPF_MAP_TYPE_PROG_ARRAY, 4, 4, WALKER_SLOTS, 0},
        [TABLE_FREE_SPACES] = {"free_spaces", BPF_MAP_TYPE_QUEUE, 0, 4, spaces, 0},
        [TABLE_FREE_SLOTS] = {"free_slots", BPF_MAP_TYPE_QUEUE, 0, 4, THREAD_SLOTS, 0},
        [TABLE_NAMED] =
            HASH("named", 8, sizeof(struct named_frame), shape->in_kernel ? MAX_NAMED : 1),
        [TABLE_FORMAT] = ARRAY("format", sizeof(NAME_FORMAT), 1, BPF_F_RDONLY_PROG),
        [TABLE_COPIES] = {"copies", BPF_MAP_TYPE_PERCPU_ARRAY, 4, sizeof(struct kernel_copy),
                          shape->in_kernel ? SCRATCH_AREAS : 1, 0},
        [TABLE_MEMOS] = ARRAY("memos", sizeof(struct memo), shape->in_kernel ? MEMO_COUNT : 1, 0),
        [TABLE_SINK] = ARRAY("sink", SINK_SIZE, 1, 0),
        [TABLE_BATCHES] =
            HASH("batches", 8, sizeof(struct bulk_call), shape->in_kernel ? BULK_CALLS : 1),
        [TABLE_PYTHON_THREADS] =
            HASH("python_threads", 8, python_size, shape->in_kernel ? 1 : python_threads),
        [TABLE_PYTHON_KNOWN] = ARRAY("python_known", sizeof(uint64_t) << PYTHON_KNOWN_BITS, 1, 0),
    };

    for (int i = 0; i < TABLE_COUNT; i++) {
        tables->capacity[i] = specs[i].capacity;
        tables->value_size[i] = specs[i].value_size;
        if (specs[i].name && (tables->fds[i] = create(&specs[i], err)) < 0)
            return -1;
    }
    return 0;
}

int tables_init(struct tables *tables, const struct capture_options *options,
                const struct program_shape *shape, const struct kernel *kernel, bool pointers,
                int nodes_fd, struct error *err)
{
    /* Tracing the kernel's allocator, we must not call it. */
    bool on_demand = kernel->tables_on_demand && !shape->in_kernel;

    *tables = (struct tables){0};
    memset(tables->fds, -1, sizeof(tables->fds));
    tables->fds[TABLE_NODES] = nodes_fd;
    if (create_all(tables, options, shape, on_demand, pointers, err))
        return -1;
    if (!(tables->globals = map_array(tables, TABLE_GLOBALS)) ||
        !(tables->spaces = map_array(tables, TABLE_SPACES)) ||
        !(tables->names = map_array(tables, TABLE_NAMES)) ||
        !(tables->subtotals = map_array(tables, TABLE_SUBTOTALS)))
        return fail_in_kernel(err, "map a BPF table");
    if (table_put(tables->fds[TABLE_FORMAT], &(uint32_t){0}, NAME_FORMAT) ||
        bpf_map_freeze(tables->fds[TABLE_FORMAT]))
        return fail_in_kernel(err, "fill a BPF table");
    tables->globals->keep_pointers = pointers;
    return 0;
}

static void unmap_array(const struct tables *tables, enum table table, void *values)
{
    if (values)
        munmap(values, mapped_size(tables, table));
}

void tables_deinit(struct tables *tables)
{
    unmap_array(tables, TABLE_GLOBALS, tables->globals);
    unmap_array(tables, TABLE_SPACES, tables->spaces);
    unmap_array(tables, TABLE_NAMES, tables->names);
    unmap_array(tables, TABLE_SUBTOTALS, tables->subtotals);
    for (int i = 0; i < TABLE_COUNT; i++)
        if (i != TABLE_NODES)
            close_pointer(&tables->fds[i]);
}

int tables_each(const struct tables *tables, enum table table,
                void (*visit)(uint64_t key, const void *value, void *context), void *context,
                struct error *err)
{
    size_t size = tables->value_size[table];
    AUTO_FREE uint64_t *keys = xreallocarray(NULL, BATCH, sizeof(*keys));
    AUTO_FREE char *values = xreallocarray(NULL, BATCH, size);
    uint64_t place = 0;

    for (bool first = true, more = true; more; first = false) {
        uint32_t count = BATCH;

        more = bpf_map_lookup_batch(tables->fds[table], first ? NULL : &place, &place, keys, values,
                                    &count, NULL) == 0;
        if (!more && errno != ENOENT)
            return fail_in_kernel(err, "read a BPF table");
        for (uint32_t i = 0; i < count; i++)
            visit(keys[i], values + i * size, context);
    }
    return 0;
}

size_t tables_delete(const struct tables *tables, enum table table, const key_list *keys)
{
    size_t deleted = 0;

    /* A batch ends at the first key that is not there. */
    for (size_t next = 0; next < keys->count; next++) {
        uint32_t count = keys->count - next;

        bpf_map_delete_batch(tables->fds[table], keys->items + next, &count, NULL);
        deleted += count;
        next += count;
    }
    return deleted;
}

int table_put(int fd, const void *key, const void *value)
{
    for (int attempt = 0; bpf_map_update_elem(fd, key, value, BPF_ANY); attempt++) {
        if ((errno != ENOMEM && errno != EBUSY) || attempt == PUT_ATTEMPTS)
            return -1;
        usleep(100);
    }
    return 0;
}

static void count_entry(uint64_t key, const void *value, void *count)
{
    (void)key, (void)value;
    ++*(uint64_t *)count;
}

static uint64_t count_entries(const struct tables *tables, enum table table)
{
    uint64_t count = 0;

    tables_each(tables, table, count_entry, &count, &(struct error){""});
    return count;
}

static void print_fill(const char *name, uint64_t used, uint64_t capacity, FILE *out)
{
    fprintf(out, "  %-16s %10" PRIu64 " of %10" PRIu64 " %6.2f%%\n", name, used, capacity,
            100.0 * used / capacity);
}

void tables_print_fill(const struct tables *tables, const struct program_shape *shape, FILE *out)
{
    fputs("Tables:\n", out);
    print_fill("blocks", count_entries(tables, TABLE_BLOCKS), tables->capacity[TABLE_BLOCKS], out);
    print_fill("stacks", tables->globals->stacks_used, tables->capacity[TABLE_STACKS], out);
    print_fill("stacks by size", tables->globals->totals_used, shape->max_totals, out);
    if (tables->globals->keep_pointers)
        print_fill("pointers", count_entries(tables, TABLE_POINTERS),
                   tables->capacity[TABLE_POINTERS], out);
}
