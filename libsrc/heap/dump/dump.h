/*
 * A dump: all that is kept of a process from the time that it was stopped. That is which blocks its
 * allocators have handed out, what each part of its memory is for, and the words that may be
 * pointers. Whatever can wait until the process runs again is worked out from this afterwards.
 */
#pragma once

#include "heap/dump/memory_reader.h"
#include "heap/dump/pause.h"

/* In use. Twelve bytes, since there may be hundreds of millions. */
struct heap_block {
    uint64_t address : 56;
    uint64_t size : 40; /* all that the program may use of it */
} __attribute__((packed));

#define MAX_BLOCK_SIZE ((1ULL << 40) - 1)

enum area_kind {
    /* Heap. What is not a block here is free, and its words mean nothing. */
    AREA_CHUNKS,       /* glibc: a stretch of an arena */
    AREA_MAPPED_CHUNK, /* glibc: a block with a mapping of its own */
    AREA_SLAB,         /* jemalloc: blocks of one size */
    AREA_EXTENT,       /* jemalloc: one large block, or unused pages */
    AREA_LAST_HEAP = AREA_EXTENT,

    AREA_METADATA,   /* an allocator's own state */
    AREA_STACK,      /* of a thread, with its thread-local storage if that is there */
    AREA_DEAD_STACK, /* below the stack pointer, or of a thread that has ended */
};

#define NO_OWNER UINT32_MAX

/* Memory whose use is known. Memory outside every area is a root. */
struct area {
    uint64_t start, end;
    enum area_kind kind;
    uint32_t owner;   /* an index into `arenas` for heap, into `threads` for a stack; or NO_OWNER */
    uint64_t goes_on; /* AREA_CHUNKS: the start of the arena's next stretch, or 0 */
};

enum allocator {
    ALLOCATOR_GLIBC,
    ALLOCATOR_JEMALLOC,
};

extern const char *const allocator_names[ALLOCATOR_JEMALLOC + 1];

struct arena {
    enum allocator allocator;
    uint32_t number;
};

/* A pointer that is in no memory of the program's. */
struct outside_pointer {
    uint64_t value;
    enum {
        HELD_BY_ALLOCATOR,
        HELD_BY_EPOLL,
    } holder;
};

/*
 * The words that may point to a block or a vtable, in the order of their places. An entry has the
 * value in its low bits, and in its top byte how many words on from the last one it lies. If that
 * byte is WORD_JUMP, the entry has the next word's place instead.
 */
struct word_list {
    VEC(uint64_t) entries;
    uint64_t last_place;
};

enum {
    WORD_VALUE_BITS = 56,
    WORD_JUMP = 255,
};

struct dump {
    struct address_space space;
    thread_list threads;
    uint64_t tls_size;   /* of each thread's static thread-local storage */
    bool is_fork;        /* it has not called exec since it was forked */
    bool spares_walkers; /* its heaps are to be taken for memory of no known use */

    VEC(struct area) areas; /* in order, once dump_sort_areas() has been called */
    VEC(struct arena) arenas;
    VEC(struct heap_block) blocks;      /* in order */
    VEC(struct address_range) metadata; /* blocks that the allocator took for itself; in order */
    struct word_list words;
    VEC(struct outside_pointer) outside_pointers;
};

void dump_deinit(struct dump *dump);

/* Fills in the rest, given the fields above `areas`. */
int dump_read(struct dump *dump, struct scan_limits *limits, struct error *err);

/* What the whole scan of a dump as large as this one will take of memscope's memory. */
uint64_t dump_memory_needed(const struct dump *dump);

/* For the walkers. */

/* False if two of them overlap. */
bool dump_sort_areas(struct dump *dump);

static inline void dump_add_block(struct dump *dump, uint64_t address, uint64_t size)
{
    if (dump->blocks.count == dump->blocks.capacity) {
        vec_grow(&dump->blocks, 1);
        dump->blocks.count--;
    }
    dump->blocks.items[dump->blocks.count++] = (struct heap_block){address, size};
}

/* The block that holds the address, or NULL. It finds one that is marked as free by its start. */
struct heap_block *dump_block_at(const struct dump *dump, uint64_t address);

/* Marks a block that only looks used, as one in a thread's cache does. */
static inline void block_mark_free(struct heap_block *block)
{
    block->size = 0;
}

/* The same for one that holds the allocator's own state. */
void dump_mark_metadata(struct dump *dump, struct heap_block *block);

/* Once the process runs again. */
void dump_remove_marked_blocks(struct dump *dump);
