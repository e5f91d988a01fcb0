/* The table of the program's options. */
#include "allocators/sites.h"
#include "arguments.h"
#include "base/units.h"
#include "endpoint/address.h"

/* An abbreviation keeps the meaning that it has in memleak, whatever we add. */
enum {
    RANK_MEMLEAK,
    RANK_LIBBPF_TOOLS,
    RANK_OURS,
    RANK_LATER, /* and so do the abbreviations of our own older options */
};

enum {
    MOST_ALLOCATORS = 64
};

static int add_source(const struct option_spec *spec, const char *text, void *field,
                      struct error *err UNUSED)
{
    __typeof__((struct arguments){0}.session) *session = field;

    vec_push(&session->sources, {text, .is_file = spec->letter == 'x'});
    return 0;
}

static int add_allocator(const struct option_spec *spec UNUSED, const char *text, void *field,
                         struct error *err)
{
    struct capture_options *options = field;
    struct custom_allocator parsed;

    if (options->allocators.count == MOST_ALLOCATORS)
        return fail(err, "it may be given at most %d times", MOST_ALLOCATORS);
    if (custom_allocator_parse(text, &parsed, err))
        return -1;
    vec_push(&options->allocators, text);
    return 0;
}

static int choose_children(const struct option_spec *spec, const char *text UNUSED, void *field,
                           struct error *err UNUSED)
{
    ((struct capture_options *)field)->children = spec->min;
    return 0;
}

static int choose_source(const struct option_spec *spec UNUSED, const char *text, void *field,
                         struct error *err)
{
    static const char *const names[] = {
        [SOURCE_AUTO] = "auto", [SOURCE_BPF] = "bpf", [SOURCE_PRELOAD] = "preload"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (!strcasecmp(text, names[i])) {
            ((struct capture_options *)field)->source = i;
            return 0;
        }
    }
    return fail(err, "'%s' is no source; choose auto, bpf or preload", text);
}

static int set_address(const struct option_spec *spec, const char *text, void *field,
                       struct error *err)
{
    return address_parse(&(struct address){0}, text, err) ?: set_text(spec, text, field, err);
}

#define FIELD(member, setter) OPTION_FIELD(struct arguments, member), .set = (setter)
#define RANGE(least, most) .min = (least), .max = (most)
#define MEMLEAK(where) .scope = (where), .rank = RANK_MEMLEAK
#define LIBBPF_TOOLS(where) .scope = (where), .rank = RANK_LIBBPF_TOOLS
#define OURS(where) .scope = (where), .rank = RANK_OURS

const struct option_spec program_options[] = {
    {"pid", 'p', "PID", "Trace this process. May repeat.", MEMLEAK(SCOPE_TARGET),
     FIELD(target, add_pid), .min = -1},
    {"command", 'c', "COMMAND", "Run this command line and trace it. Quote as in the shell.",
     MEMLEAK(SCOPE_TARGET), FIELD(command_line, set_text)},
    {"kernel", 'k', NULL, "Trace the kernel's allocators: all calls, or those made for the target.",
     OURS(SCOPE_TARGET), FIELD(kernel, set_flag)},
    {"percpu", 'P', NULL, "In the kernel, trace per-CPU allocations alone.", MEMLEAK(SCOPE_TARGET),
     FIELD(percpu, set_flag)},
    {"follow-children", 0, NULL, "Trace the target's descendants, until the last of them exits.",
     OURS(SCOPE_TARGET), FIELD(capture, choose_children), .min = CHILDREN_ALL},
    {"user", 0, "USER", "Run a launched command as this user.", OURS(SCOPE_TARGET),
     FIELD(capture.user, set_text)},
    {"no-hold", 0, NULL, "Never use ptrace on a launched command, so that gdb can.",
     OURS(SCOPE_TARGET), FIELD(capture.no_hold, set_flag)},
    {"python-objects", 0, NULL, "Count each object of a launched Python, and not its arenas.",
     OURS(SCOPE_TARGET), FIELD(capture.python_objects, set_flag)},
    {"no-follow-children", 0, NULL, "Leave out a launched command's descendants.",
     .scope = SCOPE_TARGET, .rank = RANK_LATER, FIELD(capture, choose_children),
     .min = CHILDREN_NONE},

    {"top", 'T', "N", "Show this many stacks (10); 0 shows all.", MEMLEAK(SCOPE_PERIODIC),
     FIELD(periodic.top, set_integer), RANGE(-INT64_MAX, INT64_MAX)},
    {"older", 'o', "MS", "Leave out blocks younger than this (500).", MEMLEAK(SCOPE_PERIODIC),
     FIELD(periodic.older_ms, set_integer), RANGE(INT64_MIN, INT64_MAX / NS_PER_MS)},
    {"sort", 0, "KEY", "Order the stacks by size (the default) or count.", MEMLEAK(SCOPE_PERIODIC),
     FIELD(periodic.sort, set_text)},
    {"show-allocs", 'a', NULL, "List each block's address and size too.", MEMLEAK(SCOPE_PERIODIC),
     FIELD(periodic.show_allocs, set_flag)},
    {"combined-only", 'C', NULL, "Read only the totals by stack: the cheapest report.",
     MEMLEAK(SCOPE_PERIODIC), FIELD(periodic.combined_only, set_flag)},
    {"trace", 't', NULL, "Print each allocator call in place of reports.", MEMLEAK(SCOPE_PERIODIC),
     FIELD(capture.trace_calls, set_flag)},
    {"wa-missing-free", 'F', NULL, "Has no effect: missed frees are always corrected.",
     MEMLEAK(SCOPE_PERIODIC)},
    {"ebpf", 0, NULL, "Print the BPF C source and exit.", MEMLEAK(SCOPE_PERIODIC),
     FIELD(periodic.print_bpf, set_flag)},

    {"interactive", 'i', NULL, "Open the prompt, after any script.", OURS(SCOPE_SESSION),
     FIELD(session.interactive, set_flag)},
    {"script", 'x', "FILE", "Run the commands in FILE; - is standard input. May repeat.",
     OURS(SCOPE_SESSION), FIELD(session, add_source)},
    {"eval", 'e', "COMMAND", "Run one command. May repeat.", OURS(SCOPE_SESSION),
     FIELD(session, add_source)},

    {"output", 'o', "FILE", "Save the profile here (memscope.pb.gz), or in this folder.",
     OURS(SCOPE_RECORD), FIELD(record.output, set_text)},
    {"duration", 0, "DURATION", "Stop after this long, as 30s or 5m.", OURS(SCOPE_RECORD),
     FIELD(record.duration_ns, set_duration), .min = NS_PER_MS},
    {"every", 0, "DURATION", "Save a series of profiles, one for each such period.",
     OURS(SCOPE_RECORD), FIELD(record.every_ns, set_duration), .min = 10 * NS_PER_MS},
    {"keep", 0, "N", "Keep only the newest N of the series.", OURS(SCOPE_RECORD),
     FIELD(record.keep, set_integer), RANGE(1, 1000000)},
    {"service", 0, "NAME", "Label the profiles with this name; by default, the program's.",
     OURS(SCOPE_RECORD), FIELD(record.service, set_text)},
    {"dump-above", 0, "SIZE",
     "Save a profile when the resident size passes SIZE, and at each "
     "further quarter.",
     .scope = SCOPE_RECORD, .rank = RANK_LATER, FIELD(record.dump_above, set_size),
     RANGE(1, INT64_MAX / 2)},
    {"listen", 0, "ADDRESS", "Serve profiles and metrics on HOST:PORT, :PORT or a Unix socket.",
     .scope = SCOPE_RECORD, .rank = RANK_LATER, FIELD(record.listen, set_address)},
    {"token-file", 0, "FILE", "Serve only those who have the token that is in FILE.",
     .scope = SCOPE_RECORD, .rank = RANK_LATER, FIELD(record.token_file, set_text)},

    {"source", 0, "SOURCE", "Record through bpf, or preload: inside the process (auto).",
     .scope = SCOPE_CAPTURE, .rank = RANK_LATER, FIELD(capture, choose_source)},
    {"min-size", 'z', "SIZE", "Ignore smaller allocations.", MEMLEAK(SCOPE_CAPTURE),
     FIELD(capture.min_size, set_size), RANGE(0, INT64_MAX)},
    {"max-size", 'Z', "SIZE", "Ignore larger allocations.", MEMLEAK(SCOPE_CAPTURE),
     FIELD(capture.max_size, set_size), RANGE(0, INT64_MAX)},
    {"sample-rate", 's', "N", "Keep about every Nth allocation, unscaled.", MEMLEAK(SCOPE_CAPTURE),
     FIELD(capture.sample_every, set_integer), RANGE(0, UINT32_MAX)},
    {"sample-bytes", 0, "SIZE", "Sample once per SIZE bytes and scale the result: the cheap way.",
     OURS(SCOPE_CAPTURE), FIELD(capture.sample_bytes, set_size), RANGE(1, 1LL << 40)},
    {"obj", 'O', "OBJECT", "Trace the allocator in this library or program alone.",
     MEMLEAK(SCOPE_CAPTURE), FIELD(capture.object, set_text)},
    {"symbols-prefix", 'S', "PREFIX", "The prefix of the allocator's functions, as je_.",
     MEMLEAK(SCOPE_CAPTURE), FIELD(capture.symbols_prefix, set_text)},
    {"allocator", 0, "'NAME(ARGS)'",
     "Trace a program's own allocator; each argument is _, size, count or ptr. May repeat.",
     OURS(SCOPE_CAPTURE), FIELD(capture, add_allocator)},
    {"max-allocations", 0, "N", "Room for live blocks (4194304).", OURS(SCOPE_CAPTURE),
     FIELD(capture.max_allocations, set_integer), RANGE(1, LIMIT_MAX_ALLOCATIONS)},
    {"max-stacks", 0, "N", "Room for distinct stacks (500000).", OURS(SCOPE_CAPTURE),
     FIELD(capture.max_stacks, set_integer), RANGE(1, LIMIT_MAX_STACKS)},
    {"max-depth", 0, "N", "Frames kept of each stack (512).", OURS(SCOPE_CAPTURE),
     FIELD(capture.max_depth, set_integer), RANGE(1, LIMIT_MAX_DEPTH)},
    {"max-threads", 0, "N", "Room for threads that live at one time.", OURS(SCOPE_CAPTURE),
     FIELD(capture.max_threads, set_integer), RANGE(1, LIMIT_MAX_THREADS)},
    {"ring-size", 0, "SIZE", "Room for what the kernel sends us (8M).", OURS(SCOPE_CAPTURE),
     FIELD(capture.ring_size, set_size), RANGE(4096, LIMIT_RING_SIZE)},
    {"scan", 0, NULL, "Scan the heap at each window's end, and at a launched process's exit.",
     .scope = SCOPE_CAPTURE, .rank = RANK_LATER, FIELD(capture.scan, set_flag)},
    {"max-pause", 0, "DURATION", "Give a scan up if it has stopped the target this long (10s).",
     .scope = SCOPE_CAPTURE, .rank = RANK_LATER, FIELD(capture.max_pause_ns, set_duration),
     .min = 1},
    {"stack-storage-size", 0, "N", "The same as --max-stacks.", LIBBPF_TOOLS(SCOPE_CAPTURE),
     FIELD(capture.max_stacks, set_integer), RANGE(1, LIMIT_MAX_STACKS)},
    {"perf-max-stack-depth", 0, "N", "The same as --max-depth.", LIBBPF_TOOLS(SCOPE_CAPTURE),
     FIELD(capture.max_depth, set_integer), RANGE(1, LIMIT_MAX_DEPTH)},

    {"verbose", 'v', NULL, "List the allocators and the probes on standard error.",
     LIBBPF_TOOLS(SCOPE_GENERAL), FIELD(capture.verbose, set_flag)},
    {"version", 'V', NULL, "Print the version and exit.", LIBBPF_TOOLS(SCOPE_GENERAL),
     FIELD(version, set_flag)},
    {"help", 'h', NULL, "Print this and exit.", MEMLEAK(SCOPE_GENERAL), FIELD(help, set_flag)},
    {0},
};
