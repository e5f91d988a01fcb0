/* What a scan adds to a profile, beside its metrics. profile.h includes this; nothing else need. */
#pragma once

/* One process at the moment when it was scanned. */
struct profile_scan {
    uint32_t process;
    text_id walked;   /* the allocators whose whole heap is known: "glibc"; 0 if there is none */
    text_id unwalked; /* one of whose heap only the window's blocks are known; 0 if there is none */
    bool at_exit;
    uint32_t threads;
    uint64_t pause_ns;
};

/* Files number these by position. */
enum memory_part {
    PART_HEAP_USED,     /* blocks, with their headers */
    PART_HEAP_FREE,     /* what the allocator keeps */
    PART_HEAP_METADATA, /* its own tables and caches */
    PART_STACK,
    PART_GLOBALS,   /* the data of the program and its libraries, once written */
    PART_ANONYMOUS, /* all other private memory */
    PART_FILE,
    PART_SHARED,
    PART_MEMSCOPE, /* the preloaded library's rings and state */
    PART_COUNT
};

extern const char *const memory_part_names[PART_COUNT];

/* A piece of the resident size. Those of a process add up to all of it. */
struct profile_region {
    uint32_t process;
    enum memory_part part;
    text_id name; /* of the arena, the file or the library; 0 if it has none */
    int64_t resident, swapped;
    int64_t releasable; /* of free heap: what malloc_trim(), or a purge, would give back */
};

enum holder_role {
    HOLDER_GLOBAL,
    HOLDER_THREAD,  /* a stack with the registers, or thread-local storage */
    HOLDER_OTHER,   /* any other root */
    HOLDER_SEVERAL, /* stands for what no one root holds alone */
    HOLDER_LEAKED,  /* stands for what no root holds */
    HOLDER_BLOCKS,  /* no root, but the blocks of one type, function or size below its parent */
};

/* A node of the dominator tree, in which blocks that are alike have been merged. */
struct profile_holder {
    uint32_t process;
    uint32_t parent; /* 1 + the index of an earlier holder; 0 for a root */
    enum holder_role role;
    text_id name;
    struct amount retained; /* all that would be unreachable without it, itself included */
};

/* Indirect leaks, by the direct leak that leads to them. Suppressing that one takes these too. */
struct profile_leak_link {
    uint32_t stack;  /* of the direct leak */
    uint32_t sample; /* of the indirect ones, which has another stack */
    struct amount amount;
};
