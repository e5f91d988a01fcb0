/* The maps and events that the BPF programs share with user space. */
#pragma once

#include <stdint.h>

#include "account/accounting.h"
#include "account/losses.h"
#include "arch/arch.h"
#include "python/interpreter.h"
#include "source/traced_call.h"
#include "unwind/frames.h"

enum table {
    TABLE_GLOBALS,      /* one struct globals */
    TABLE_ZEROS,        /* one value as large as any, to insert from */
    TABLE_EVENTS,       /* the ring */
    TABLE_PROCESSES,    /* pid, as the tool sees it: space */
    TABLE_SPACES,       /* space: struct space */
    TABLE_THREADS,      /* pid_tgid: THREAD_SIZE bytes of state */
    TABLE_SCRATCH,      /* for the whole kernel: a stack in the making, by CPU and program */
    TABLE_NAMES,        /* thread slot: struct thread_name */
    TABLE_SUBTOTALS,    /* thread slot * GAUGES + deciding gauge: struct subtotal */
    TABLE_BLOCKS,       /* block_key(): struct block */
    TABLE_STACKS,       /* stack id: struct stack_sizes */
    TABLE_TOTALS,       /* a hash of stack id and size: struct totals */
    TABLE_POINTERS,     /* block_key(): struct subtotal */
    TABLE_CODE,         /* struct code_key: struct code_range */
    TABLE_NODES,        /* node: struct rule_node */
    TABLE_CACHE,        /* struct cached_rule */
    TABLE_PROBE_WALKER, /* the program that walks a stack, for the tail calls of uprobes */
    TABLE_WALKER,       /* the same for tracepoints */
    TABLE_POOL_CALLS,   /* block_key() of a stack pointer: the pending call of a pool function */
    TABLE_NAMED,        /* a return address of the kernel's: struct named_frame */
    TABLE_FORMAT,       /* NAME_FORMAT, which the kernel takes only from a frozen map */
    TABLE_COPIES,       /* struct kernel_copy, by CPU and program */
    TABLE_MEMOS,        /* struct memo */
    TABLE_BATCHES,      /* execution_context() or an array: struct bulk_call */
    TABLE_SINK,         /* SINK_SIZE bytes that nobody reads, to measure strings in */
    TABLE_FREE_SPACES,  /* queues of the numbers that a sweep has freed */
    TABLE_FREE_SLOTS,
    TABLE_PYTHON_THREADS, /* pid_tgid: PYTHON_THREAD_SIZE bytes of state */
    TABLE_PYTHON_KNOWN,   /* the ids of code objects that have been sent, by their top bits */
    TABLE_COUNT
};

enum {

    MAX_SPACES = 1 << ARCH_SPACE_BITS,
    THREAD_SLOTS = 1 << 13, /* slot 0 is for interrupts, and for the threads that found no other */

    PROBED_RANGES = 6,
    KERNEL_DEPTH = 127,
    PAGE_ORDERS = 16,
    SPLIT_SLOT_BITS = 6,
    SCRATCH_AREAS = 11,
    CACHE_BITS = 15,
    NODE_ROWS = 256,
    NODE_LEVELS = 3,
    SINK_SIZE = 256 << 10,
    TOTALS_RESERVE = 4096, /* entries kept for blocks whose stack was lost */
};

/* Upper bounds on structures that only BPF looks into. */
#define SCRATCH_SIZE(depth) (1472 + 12 * (depth))
#define CALL_SIZE 96
#define THREAD_SIZE(depth) (328 + ((depth) ? SCRATCH_SIZE(depth) : 0))
#define PYTHON_THREAD_SIZE(depth) (528 + 20 * (depth))

/* The entries of a table of walkers. */
enum walker_slot {
    NATIVE_WALKER,
    PYTHON_WALKER,
    WALKER_SLOTS
};

/* Probes: the cookie says what a hit means. */

enum probe_role {
    PROBE_ALLOC = 1, /* no cookie is 0 */
    PROBE_ALLOC_INDIRECT,
    PROBE_ALLOC_STRING,
    PROBE_RESIZE,
    PROBE_RESIZE_OR_FREE,
    PROBE_RESIZE_IN_PLACE,

    PROBE_FREE,
    PROBE_RETURN,
    PROBE_EXIT, /* a `ret` instruction, or a tail jump: see SITE_EXIT */
    PROBE_LOADER,
    PROBE_TRIGGER,
};

union cookie {
    uint64_t bits;
    struct {
        uint8_t role;
        uint8_t size, count, pointer; /* argument numbers, from 1; 0 if there is none */
        uint8_t ends_at_exits, pool;
        uint8_t trigger;
        uint8_t wrapped; /* as in struct site */
    };
};

/* The window. */

struct globals {
    uint64_t phase;
    uint64_t entered[PHASE_COUNT]; /* when */
    uint64_t trigger[PHASE_COUNT]; /* the one that leads into each phase; 0 if none does */
    uint64_t keep_pointers;
    uint64_t generation;              /* of stacks' ids */
    uint64_t first_page;              /* the address of page frame 0's struct page, if known */
    uint64_t programs_have_probes;    /* some program has had probes in its own file */
    uint64_t module_changes;          /* how many modules have been loaded or unloaded */
    uint8_t page_orders[PAGE_ORDERS]; /* whether a block of pages has had each order */
    uint64_t splitting[1 << SPLIT_SLOT_BITS]; /* sums of split_mark(), by its hash */
    struct gauge gauges[GAUGES] __attribute__((aligned(64)));
    uint64_t spaces_used, slots_used, stacks_used, totals_used;
    uint64_t exited_threads;
    uint64_t losses[LOSS_COUNT];
};

struct address_range {
    uint64_t start, end;
};

/* BPF's side of an address space; see account/spaces.h. */
struct space {
    uint64_t version;      /* of its code: a fresh random number whenever that may have changed */
    uint64_t synced;       /* the version that TABLE_CODE is known to describe */
    uint32_t code;         /* the space whose ranges describe it: at first, its parent */
    uint16_t knows_probes; /* user space has filled in the next two */
    uint16_t displaced;    /* the program has mapped over probed code, or unmapped it */
    uint32_t runs_python;  /* user space has filled in `python` */
    struct python_interpreter python;
    struct address_range loader, probed[PROBED_RANGES];
    struct space_share share __attribute__((aligned(64))); /* apart from what is only read */
} __attribute__((aligned(64)));

/* Counting. */

#define POOL_TAG (1ULL << 63)

/* `tag` is the space of a process's block and the kind of a kernel's. It is its own inverse. */
#define block_key(address, tag) ((address) ^ ARCH_SPACE_IN_KEY((uint64_t)(tag)))

struct block {
    uint64_t totals; /* the key */
    uint64_t born;
    uint64_t bytes;
    uint32_t extra; /* in the kernel, bytes beyond those asked for; in a process, the count */
    uint16_t slot : 14, half : 2;
    uint16_t cpu : 15, pool : 1;
};

/* A stack's id has this bit, unless it stands for lost stacks. */
#define STACK_KEPT (1ULL << 63)
#define stack_generation(id) ((id)&15)
#define lost_stack(space, kind) ((uint64_t)(space) << 8 | 0x80 | (kind))
#define lost_stack_space(id) ((id) >> 8)
#define lost_stack_kind(id) ((id)&0x7f)

/* Unwinding. */

struct code_key {
    uint32_t prefix_bits;
    uint64_t place; /* code_place(), big-endian */
} __attribute__((packed));

/* Code is mapped in whole pages, so an address can do without its lowest bits. */
#define CODE_PLACE_SHIFT (ARCH_ADDRESS_BITS > 48 ? ARCH_ADDRESS_BITS - 48 : 0)
#define code_place(space, address) ((uint64_t)(space) << 48 | (address) >> CODE_PLACE_SHIFT)

struct code_range {
    uint64_t identity;           /* of the file and its place; 0 where there is no code */
    uint64_t base;               /* the address that the rows count from */
    uint64_t mark_address, mark; /* a word of the build id, to tell that the file is still there */
    uint64_t root;               /* the top node of its rules; 0 if it has none */
};

/* A node of a B-tree of NODE_LEVELS levels. Unused rows have the highest address. */
struct rule_node {
    uint32_t addresses[NODE_ROWS];
    uint64_t values[NODE_ROWS]; /* a node, or at the last level a rule */
};

/* `check` covers the place and the other two, so that a torn entry is a miss. */
struct cached_rule {
    uint64_t check, rule, identity, unused;
};

/* What the kernel's unwinder has said of a stack; see kernel_stack.bpf.c. */

enum {
    MEMO_BITS = 15,
    MEMO_DEPTH = 32,
    MEMO_WITNESSES = 64,
    MEMO_WORDS = 512,
};

#ifdef ARCH_IS_KERNEL_CODE
#define MEMO_COUNT (1 << MEMO_BITS)
#else
#define MEMO_COUNT 1
#endif

struct memo {
    uint64_t version; /* odd while it is being written */
    uint64_t key;
    uint64_t layout; /* a hash of the key, the frames, and where each was first found */
    uint32_t depth, witness_count;
    int32_t frames[MEMO_DEPTH]; /* all code lies in the top 2 GiB */
    uint64_t witnesses[MEMO_WITNESSES];
};

struct kernel_copy {
    uint64_t key, layout, count, found, seen;
    uint64_t words[MEMO_WORDS];
    uint64_t witnesses[MEMO_WITNESSES];
};

/* A frame whose name has been sent; see modules.bpf.c. */
struct named_frame {
    uint64_t module_changes; /* when it was last named */
    uint64_t first, latest;  /* hashes of its names */
};

/* A call of a bulk allocator that has not returned; see kernel_bulk.bpf.c. */

enum {
    BULK_SLOTS = 1024,
    BULK_CALLS = 1024,
};

struct bulk_call {
    uint64_t array, stack;
    uint32_t slots, next;
    uint32_t requested, bytes; /* of each block */
    uint32_t walking, exact_size;
    uint64_t empty[BULK_SLOTS / 64]; /* a bit for each slot of the array */
};

/* Events. */

enum event_type {
    EVENT_STACK,
    EVENT_PIECE,
    EVENT_MAPPING,
    EVENT_SPACE,
    EVENT_EXIT,
    EVENT_RESIDENT,
    EVENT_MOVED,
    EVENT_WAKE, /* a space's code or the phase has changed */
    EVENT_CALL,
    EVENT_NAME,
    EVENT_PYTHON_STACK,
    EVENT_PYTHON_PART,
    EVENT_BLOCK,
    EVENT_SAME_PIECE, /* without its bytes; only user space makes these */
};

struct event {
    uint32_t type, space;
    uint64_t time;
};

/* The frames follow: the kernel's, then the program's. */
struct stack_event {
    struct event event;
    uint64_t id;
    uint32_t kind, end;
    uint32_t kernel_depth, depth;
    uint64_t call_site;
    uint64_t detail; /* page_detail(), kmalloc's size, or a cache's address */
    char cache[40];
    struct walk walk;
};

/* Python's frames follow, and then the low half of each native frame's stack pointer. */
struct python_stack_event {
    struct event event;
    uint64_t id;
    uint32_t count, native_depth;
    uint64_t end; /* enum python_end */
};

/* The object follows, unless `size` is 0 because it could not be read. */
struct python_part_event {
    struct event event;
    uint64_t code, address;
    int32_t first_line;
    uint32_t size, part, minor;
};

#define page_detail(gfp, migrate_type, order)                                                      \
    ((uint64_t)(uint32_t)(gfp) << 32 | ((migrate_type)&0xffff) << 16 | ((order)&0xffff))
#define page_gfp(detail) ((detail) >> 32)
#define page_migrate_type(detail) ((detail) >> 16 & 0xffff)
#define page_order(detail) ((detail)&0xffff)

struct piece_event {
    struct event event;
    uint64_t stack, address;
    uint8_t bytes[PIECE_SIZE];
};

/* Gives "function+0xOFFSET/0xSIZE [module]" for a return address. */
#define NAME_FORMAT "%pB"

struct name_event {
    struct event event;
    uint64_t address;
    char text[256];
};

/* A call that unmapped, mapped, or both. A range that is absent has size 0. */
struct mapping_event {
    struct event event;
    uint64_t entered;
    uint64_t old_address, old_size, address, size;
    uint64_t stack; /* 0 if the new range is not to be counted */
    uint32_t slot, cpu;
};

/* For a source that relays. */
struct block_event {
    struct event event;
    uint64_t address, size, born;
    uint64_t stack; /* 0 for a free */
    uint16_t slot, cpu;
    uint16_t is_temporary, is_wrapped;
};

struct space_event {
    struct event event;
    uint32_t pid;
    uint32_t replaces;    /* by exec; 0 after a fork */
    uint32_t new_leader;  /* exec came from another thread than the main one */
    uint32_t lost_events; /* the program is setuid or unreadable, so the kernel dropped its perf
                             events */
};

struct exit_event {
    struct event event;
    uint64_t wait_status;
};

struct resident_event {
    struct event event;
    uint64_t pages, private_pages; /* the second are anonymous or shared memory */
    uint64_t highest_pages;        /* up to the last time that it shrank */
};

/* The thread's process has been sent SIGSTOP, and waits for its breakpoints to be removed. */
struct moved_event {
    struct event event;
    struct address_range range;
    uint64_t tid;
};

struct call_event {
    struct event event;
    uint32_t moment, tid, cpu, unused;
    uint64_t address, size;
    char comm[16];
};
