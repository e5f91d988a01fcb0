/* One window's BPF maps. */
#pragma once

#include "ebpf/generator.h"
#include "ebpf/prog/shared.h"

struct tables {
    int fds[TABLE_COUNT];
    uint32_t capacity[TABLE_COUNT], value_size[TABLE_COUNT];
    /* The arrays that we read and write in place. */
    struct globals *globals;
    struct space *spaces;
    struct thread_name *names;
    struct subtotal *subtotals;
};

/* TABLE_NODES outlives the windows, since a module's rules do. */
int tables_create_nodes(const struct kernel *kernel, struct error *err);

/* `nodes_fd` is borrowed. */
int tables_init(struct tables *tables, const struct capture_options *options,
                const struct program_shape *shape, const struct kernel *kernel, bool pointers,
                int nodes_fd, struct error *err);
void tables_deinit(struct tables *tables);

/* Visits each entry of a hash with 64-bit keys once, even while it changes. */
int tables_each(const struct tables *tables, enum table table,
                void (*visit)(uint64_t key, const void *value, void *context), void *context,
                struct error *err);

typedef VEC(uint64_t) key_list;

/* Gives how many of them were there. */
size_t tables_delete(const struct tables *tables, enum table table, const key_list *keys);

/* Retries while the kernel refills its stock of entries. Gives 0, or -1 with errno. */
int table_put(int fd, const void *key, const void *value);

void tables_print_fill(const struct tables *tables, const struct program_shape *shape, FILE *out);
