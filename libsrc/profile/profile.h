/*
 * A profile: plain, symbolised data, and all that capture and the views share.
 *
 * Records refer to each other by index. Amounts are signed, because a diff is a profile too. Text
 * is as the target had it, so whoever shows it escapes it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/pool.h"
#include "base/vec.h"

/* An index into the profile's strings. 0 is the empty string. */
typedef uint32_t text_id;

enum memory_kind {
    KIND_HEAP,
    KIND_MMAP,
    KIND_SLAB,
    KIND_PAGE,
    KIND_PERCPU,
    KIND_COUNT
};

extern const char *const memory_kind_names[KIND_COUNT];

struct amount {
    int64_t bytes, count;
};

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->bytes += more.bytes;
    sum->count += more.count;
}

/* Bucket i has the blocks freed in under lifetime_limits_ns[i] that fit no earlier one. */
enum {
    LIFETIME_BUCKETS = 7
};
extern const uint64_t lifetime_limits_ns[LIFETIME_BUCKETS];

/* Nothing but int64_t, since it is added up as an array. metric.h has the table of metrics. */
struct metrics {
    struct amount live, peak, alloc;
    struct amount at_exit;  /* what processes left when they exited */
    struct amount leaked;   /* of the live blocks, by a scan */
    struct amount indirect; /* of the leaked: those that another leaked block points to */
    int64_t resident, pinned;
    int64_t temporary;
    int64_t requested; /* of alloc.bytes; less than that only where the kernel rounds up */
    int64_t growth;    /* bytes gained steadily: see growth.c */
    int64_t pingpong;  /* frees on another CPU than the allocation's */
};

void metrics_add(struct metrics *sum, const struct metrics *more);

#define KERNEL_PATH "kernel"
#define PYTHON_PATH "[python]" /* of the module that has the frames of Python code */

enum module_origin {
    MODULE_FILE,
    MODULE_ANONYMOUS, /* code that no file backs, as a JIT's */
    MODULE_KERNEL,    /* `path` is KERNEL_PATH or a kernel module's name */
};

/* Code at one place in an address space. */
struct profile_module {
    enum module_origin origin;
    text_id path, build_id;
    uint64_t start, end, file_offset;
    text_id debug_problem; /* why the debug info that it has could not be read; 0 if none */
};

struct profile_frame {
    text_id function; /* demangled, without @VERSION, .cold and the like; 0 if unknown */
    text_id file;
    uint32_t line;
    text_id mangled; /* the function's symbol, if that is a mangled one; else 0 */
};

/* One machine frame. */
struct profile_location {
    uint32_t module;
    bool interrupted;        /* `address` is the instruction to run next, not a return address */
    uint64_t address;        /* in the process */
    uint64_t module_address; /* the same, as the ELF file numbers it */
    text_id symbol;          /* demangled, else as the symbol table has it; 0 if there is none */
    uint64_t symbol_offset;
    /* Into `frames`: inlined functions first, the function that holds them last. May be none. */
    uint32_t first_frame, frame_count;
    text_id callee; /* at an allocation's call site, the symbol that is called; 0 if unknown */
    bool is_python_entry; /* it is the outermost of the Python frames that replace an evaluator's */
    uint64_t function_offset; /* if it has no name: from its function's start; 0 if unknown */
};

enum stack_root {
    ROOT_WHOLE,
    ROOT_TRUNCATED,
    ROOT_LOST,     /* has no locations */
    ROOT_UNTRACED, /* nor has this: its blocks were found by a scan */
    ROOT_COUNT
};

/* What stands for a stack's missing frames. A whole one lacks them if it is all allocator. */
extern const char *const stack_root_names[ROOT_COUNT];

/* Two stacks may be equal: views merge them. */
struct profile_stack {
    /* Into `stack_locations`, innermost first. */
    uint32_t first, depth;
    /* How many of the innermost are the kernel's allocator. The next one is the call site. */
    uint32_t allocator_depth;
    enum memory_kind kind;
    enum stack_root root;
    uint32_t process;
    text_id cache;             /* slab */
    text_id gfp, migrate_type; /* page */
    uint32_t order;            /* page */
};

/* The blocks of one stack that have one size, or a size within one range. */
struct profile_sample {
    uint32_t stack;
    uint32_t type; /* 1 + an index into `types`; 0 if unknown */
    uint64_t min_size, max_size;
    struct metrics metrics;
    /*
     * The most bytes, and the most blocks, that this sample held at any one time, lie between
     * these two. They are equal unless the sample was added up from several. metrics.peak, by
     * contrast, is what it held at the moment of the overall peak.
     */
    struct amount own_peak_least, own_peak_most;
    struct amount lifetimes[LIFETIME_BUCKETS]; /* of the freed blocks */
};

/* A block that is live at the profile's end. */
struct profile_block {
    uint64_t address; /* of a page, its frame number */
    uint64_t age_ns;
    int64_t bytes;
    uint32_t slack; /* bytes - requested */
    uint32_t count; /* 1, but a weight when sampling and 0 for further pieces of a split mapping */
    uint32_t sample;
};

/* All that happened at one address, in a window opened with --pointers. */
struct profile_pointer {
    uint64_t address;
    uint32_t stack; /* of its latest allocation */
    struct metrics metrics;
};

/* An address space: exec begins a new one. For the whole kernel there is one, with pid 0. */
struct profile_process {
    int32_t pid;
    text_id name;
};

/* What one thread allocated of one kind, whoever freed it. tid 0 stands for all the others. */
struct profile_thread {
    uint32_t process;
    int32_t tid;
    text_id name;
    enum memory_kind kind;
    struct metrics metrics;
};

struct profile_member {
    text_id name, type;
    uint64_t bit_offset, bit_size;
};

/* A block holds (size - header) / stride objects. */
struct profile_type {
    text_id name;     /* the user's type */
    text_id wrapper;  /* the container's node or the control block around it; 0 if none */
    text_id evidence; /* how we know */
    uint64_t size;    /* of the user's type */
    uint64_t stride;  /* of one object with its wrapper */
    uint64_t header;  /* an array's cookie */
    uint32_t first_member, member_count;
};

struct profile_loss {
    text_id key;    /* stable, for scripts: "blocks", "stacks" */
    text_id what;   /* in the plural: "allocations were not recorded: the table was full" */
    text_id remedy; /* "raise --max-allocations"; 0 if there is none */
    int64_t count;  /* never 0 */
};

/* A loss in words, given its count as text. `remedy` may be "". The caller frees it. */
char *loss_describe(const char *count, const char *what, const char *remedy);

struct profile_point {
    uint64_t time_ns; /* since the window opened, as every time here */
    int64_t live_bytes[KIND_COUNT];
};

/*
 * The history says what each sample held at some moments of the profile: at most HISTORY_MOMENTS,
 * about evenly spread, of which the last is its end. A sample holds nothing before its first
 * change.
 */
enum {
    HISTORY_MOMENTS = 128
};

struct profile_change {
    uint32_t moment; /* an index into `moments`; changes are in the order of this */
    uint32_t sample;
    struct amount live; /* from then until the sample's next change */
};

struct profile_mark {
    text_id name;
    uint64_t time_ns;
};

#include "profile/scan_records.h"

/* What a file of another tool, or one that pprof merged, may not say. Those fields are then 0. */
enum profile_lack {
    LACKS_LIVE = 1,
    LACKS_PEAK = 2,
    LACKS_ALLOC = 4,
    LACKS_TEMPORARY = 8,
    LACKS_COUNTS = 16, /* there are bytes only */
    LACKS_SIZES = 32,  /* every sample's range is 0 to INT64_MAX */
    LACKS_LIFETIMES = 64,
    LACKS_OFFSETS = 128, /* symbol_offset */
    /* The bits above these are LACKS_METRIC() of metric.h. */
};

/* What makes one frame of code that has no name. */
enum nameless_frames {
    NAMELESS_BY_CALL, /* in files that were saved without function_offset */
    NAMELESS_BY_FUNCTION,
    NAMELESS_UNMATCHED, /* a diff of one of each, which goes by call */
};

/* How a launched target ended, or how one that was attached to was killed. */
struct profile_ending {
    enum {
        ENDED_UNKNOWN, /* it still ran, or it was not launched and has exited */
        ENDED_BY_EXIT,
        ENDED_BY_SIGNAL,
    } how;
    int32_t number;     /* of the exit status or the signal; 0 for a signal that is not known */
    bool out_of_memory; /* the kernel killed it for its size */
};

struct profile {
    struct pool strings;

    text_id name, host, service, command;
    text_id source; /* as --source names it; 0 if unknown */
    int64_t start_unix_ns;
    uint64_t duration_ns;
    int64_t
        window_unix_ns; /* when its window opened; equal in all profiles of one `record`, else 0 */
    uint64_t window_offset_ns; /* how long after that this period began */
    uint32_t kinds;            /* those traced, a bit for each */
    uint64_t peak_time_ns[KIND_COUNT];
    int64_t resident_bytes;      /* of the targets, when last seen; 0 if unknown */
    int64_t resident_peak_bytes; /* their high-water mark; 0 if unknown */
    int64_t resident_growth;     /* of anonymous and shared memory, from the start to its highest */
    int64_t peak_ceiling; /* under --sample-bytes: the highest that the heap's estimate was */
    struct profile_ending ended;
    text_id left_running;  /* the descendants that outlived the target, in words; 0 if none */
    bool live_is_left;     /* the target has exited, so `live` is what all its processes left */
    uint64_t sample_bytes; /* --sample-bytes; amounts are already scaled. 0 if not used. */
    uint64_t sample_every; /* -s; amounts are not scaled. 0 or 1 if not used. */
    uint64_t min_size, max_size; /* -z and -Z; max_size is 0 if there is no limit */
    uint32_t lacks;              /* enum profile_lack */
    enum nameless_frames nameless;
    bool is_diff;
    bool is_period; /* of a series: `live` is all that was held, and the rest is this period's */
    bool has_blocks, has_pointers;
    bool omits_python_objects; /* it was recorded without --python-objects */
    bool has_resident_change;  /* of a diff: resident_peak_bytes is known, even if it is 0 */

    VEC(struct profile_module) modules;
    VEC(struct profile_frame) frames;
    VEC(struct profile_location) locations;
    VEC(uint32_t) stack_locations;
    VEC(struct profile_stack) stacks;
    VEC(struct profile_sample) samples;
    VEC(struct profile_block) blocks;
    VEC(struct profile_pointer) pointers;
    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(struct profile_type) types;
    VEC(struct profile_member) members;
    VEC(struct profile_loss) losses;
    VEC(struct profile_point) timeline;
    VEC(uint64_t) moments; /* times, rising; none if there is no history */
    VEC(struct profile_change) history;
    VEC(struct profile_mark) marks;
    VEC(struct profile_scan) scans;
    VEC(struct profile_region) regions;
    VEC(struct profile_holder) holders;
    VEC(struct profile_leak_link) leak_links;
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
void profile_destroy_pointer(struct profile **profile);
#define AUTO_PROFILE CLEANUP(profile_destroy_pointer)

/* NULL is taken for the empty string. */
text_id profile_intern(struct profile *profile, const char *text);

/* The kind that a view shows unless it is told another. */
static inline enum memory_kind profile_first_kind(const struct profile *profile)
{
    return profile->kinds ? __builtin_ctz(profile->kinds) : KIND_HEAP;
}

static inline bool profile_has_resident_peak(const struct profile *profile)
{
    return profile->resident_peak_bytes || profile->has_resident_change;
}

static inline const char *profile_text(const struct profile *profile, text_id id)
{
    return pool_text(&profile->strings, id);
}

/* The stack's location at `level`, where 0 is the innermost. */
static inline const struct profile_location *
profile_stack_location(const struct profile *profile, const struct profile_stack *stack,
                       uint32_t level)
{
    return &profile->locations.items[profile->stack_locations.items[stack->first + level]];
}
