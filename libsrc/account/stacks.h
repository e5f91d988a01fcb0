/* A window's distinct stacks, with each frame tied to the file that was mapped there at the time.
 */
#pragma once

#include "base/pool.h"
#include "process/process_image.h"
#include "unwind/frames.h"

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
    uint32_t kernel_depth; /* how many of the innermost frames are the kernel's */
    uint64_t call_site;    /* of the kernel's allocator, or 0 */
    uint32_t cache, gfp, migrate_type,
        order; /* as in struct profile_stack; see stack_store_text() */
    /* The store fills in the rest. */
    uint32_t is_internal; /* a mapping that an allocator or the loader made for itself */
    uint32_t depth;
    uint32_t places[];
};

struct stack_store {
    struct binary_cache *binaries;
    struct pool modules, places, stacks, texts;
    struct map kernel_names; /* a return address: the kernel's own text for it, in `texts` */
};

void stack_store_deinit(struct stack_store *store);

/*
 * Gives the stack's index. `frames` are innermost first, and marked as unwind/frames.h says.
 * `image` is NULL if the process is not known. A stack that ends in END_LOST has no frames.
 */
uint32_t stack_store_add(struct stack_store *store, const struct kept_stack *header,
                         const uint64_t *frames, size_t depth, const struct process_image *image,
                         uint64_t time);

/* Gives the text's index into `texts`, plus 1. */
uint32_t stack_store_text(struct stack_store *store, const char *text);

static inline const struct kept_stack *stack_store_at(const struct stack_store *store,
                                                      uint32_t index)
{
    return pool_bytes(&store->stacks, index);
}
