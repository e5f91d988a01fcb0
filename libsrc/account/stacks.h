/* A window's distinct stacks, with each frame tied to the file that was mapped there at the time.
 */
#pragma once

#include "account/accounting.h"
#include "account/python_calls.h"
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
    /* A Python frame has these instead. For the two texts, see stack_store_text(). */
    uint32_t function, file, line, is_entry;
    uint64_t kernel_name; /* what `kernel_names` had for the address at the time, or 0 */
};

struct kept_stack {
    uint32_t space, kind, end;
    uint32_t kernel_depth; /* how many of the innermost frames are the kernel's */
    uint64_t call_site;    /* of the kernel's allocator, or 0 */
    uint32_t cache, gfp, migrate_type,
        order;             /* as in struct profile_stack; see stack_store_text() */
    uint16_t lacks_python; /* the source has not walked the Python frames that it has */
    /* The store fills in the rest. */
    uint16_t is_internal; /* a mapping that an allocator or the loader made for itself */
    uint32_t depth;
    uint32_t places[];
};

/* Stacks have most of their frames in common, so each frame's place is remembered. */
struct known_place {
    uint64_t frame, image_version;
    uint64_t since; /* when its code was mapped */
    uint32_t place;
    bool is_python; /* so `frame` is a hash, which the target can make equal to any address */
};

struct stack_store {
    struct binary_cache *binaries;
    struct pool modules, places, stacks, texts;
    struct known_place *known_places;
    struct map by_id;        /* for a source that has ids of its own for stacks: their indexes */
    struct map kernel_names; /* a return address: the kernel's latest text for it */
};

void stack_store_deinit(struct stack_store *store);

/*
 * Gives the stack's index. `frames` are innermost first, and marked as unwind/frames.h says.
 * `image` is NULL if the process is not known. A stack that ends in END_LOST has no frames.
 */
uint32_t stack_store_add(struct stack_store *store, const struct kept_stack *header,
                         const uint64_t *frames, size_t depth, const struct process_image *image,
                         uint64_t time);

/* The same, with Python's frames in place of the evaluator's. `python` may have none. */
uint32_t stack_store_add_mixed(struct stack_store *store, const struct kept_stack *header,
                               struct walked_stack walked, const struct python_stack *python);

/*
 * Copies a stack from another store, into `space`. With `is_relative` its files lie at their own
 * addresses, so that it equals that of any other run of the program. Marks those files as in use.
 */
uint32_t stack_store_copy(struct stack_store *store, const struct stack_store *from, uint32_t index,
                          uint32_t space, bool is_relative);

void stack_store_copy_kernel_names(struct stack_store *store, const struct stack_store *from);

/* What a sweep does with a stack. */
struct stack_move {
    uint32_t to;    /* its new index, or UINT32_MAX if nothing refers to it */
    bool is_merged; /* with any number of others, so its sizes go by ranges */
};

static inline uint64_t moved_size(const struct stack_move *move, uint64_t size)
{
    return move->is_merged && !(size & SIZE_RANGE) ? size_range(size) : size;
}

/* Gives the text's index into `texts`, plus 1. */
uint32_t stack_store_text(struct stack_store *store, const char *text);

static inline const struct kept_stack *stack_store_at(const struct stack_store *store,
                                                      uint32_t index)
{
    return pool_bytes(&store->stacks, index);
}
