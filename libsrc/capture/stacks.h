/* The stacks that BPF has sent, with each frame tied to the file that was mapped there. */
#pragma once

#include "base/pool.h"
#include "capture/piece_cache.h"
#include "process/process_image.h"

/* These three are interned as bytes, so they have no padding. */

struct stack_module {
    struct binary *binary; /* NULL for a JIT's code and the kernel's */
    uint64_t start, end, offset, bias;
    int32_t root_fd, inner_pid; /* of a JIT; the pid is 0 for the kernel */
};

struct stack_place {
    uint64_t address;
    uint32_t module, interrupted;
};

struct kept_stack {
    uint32_t space, kind, end;
    uint32_t is_internal; /* a mapping that an allocator or the loader made for itself */
    uint32_t kernel_depth, depth;
    uint64_t call_site, detail;
    char cache[sizeof(((struct stack_event *)0)->cache)];
    uint32_t places[];
};

struct stack_store {
    struct library *library;
    uint32_t max_depth;
    struct pool modules, places, stacks;
    struct map by_id;
    struct map copies; /* stack id: struct stack_reader *, until the stack itself comes */
    struct piece_cache pieces;
    uint64_t finished_copies;
    struct map kernel_names; /* a return address: the kernel's own text for it, in `texts` */
    struct pool texts;
};

void stack_store_deinit(struct stack_store *store);

void stack_store_add_piece(struct stack_store *store, const struct piece_event *piece);

void stack_store_add_name(struct stack_store *store, const struct name_event *event);

/* What the kernel called a return address while it was in use, or NULL. */
const char *stack_store_kernel_name(const struct stack_store *store, uint64_t address);

/* `image` is NULL if the process is not known. */
void stack_store_add(struct stack_store *store, const struct stack_event *event,
                     struct process_image *image);

/* The index into `stacks`. An id whose stack never came gives that of a lost stack. */
uint32_t stack_store_index(struct stack_store *store, uint64_t id, uint32_t kind_if_unknown);

static inline const struct kept_stack *stack_store_at(const struct stack_store *store,
                                                      uint32_t index)
{
    return pool_bytes(&store->stacks, index);
}
