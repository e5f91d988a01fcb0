#include "ebpf/generator.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/embed.h"
#include "ebpf/prog/shared.h"
#include "profile/profile.h"

EMBED_FILE(bpf_abi, ARCH_FOLDER "abi.h");
EMBED_FILE(bpf_rule, ARCH_FOLDER "rule.h");
EMBED_FILE(bpf_pt_regs, ARCH_FOLDER "pt_regs.h");
EMBED_FILE(bpf_atomics, "ebpf/prog/atomics.bpf.c");
EMBED_FILE(bpf_accounting, "account/accounting.h");
EMBED_FILE(bpf_losses, "account/losses.h");
EMBED_FILE(bpf_frames, "unwind/frames.h");
EMBED_FILE(bpf_traced_call, "source/traced_call.h");
EMBED_FILE(bpf_interpreter, "python/interpreter.h");
EMBED_FILE(bpf_shared, "ebpf/prog/shared.h");
EMBED_FILE(bpf_helpers, "ebpf/prog/helpers.bpf.c");
EMBED_FILE(bpf_threads, "ebpf/prog/threads.bpf.c");
EMBED_FILE(bpf_weights, "ebpf/prog/weights.bpf.c");
EMBED_FILE(bpf_blocks, "ebpf/prog/blocks.bpf.c");
EMBED_FILE(bpf_modules, "ebpf/prog/modules.bpf.c");
EMBED_FILE(bpf_python_reader, "ebpf/prog/python_reader.bpf.c");
EMBED_FILE(bpf_frame_walk, "python/frame_walk.h");
EMBED_FILE(bpf_python_state, "ebpf/prog/python_state.bpf.c");
EMBED_FILE(bpf_python, "ebpf/prog/python.bpf.c");
EMBED_FILE(bpf_send_stack, "ebpf/prog/send_stack.bpf.c");
EMBED_FILE(bpf_reader, "ebpf/prog/reader.bpf.c");
EMBED_FILE(bpf_step, ARCH_STEP_HEADER);
EMBED_FILE(bpf_user_stack, "ebpf/prog/user_stack.bpf.c");
EMBED_FILE(bpf_triggers, "ebpf/prog/triggers.bpf.c");
EMBED_FILE(bpf_in_place, "allocators/in_place.h");
EMBED_FILE(bpf_pending_call, "ebpf/prog/pending_call.bpf.c");
EMBED_FILE(bpf_calls, "ebpf/prog/calls.bpf.c");
EMBED_FILE(bpf_syscalls, "ebpf/prog/syscalls.bpf.c");
EMBED_FILE(bpf_kernel_stack, "ebpf/prog/kernel_stack.bpf.c");
EMBED_FILE(bpf_kernel, "ebpf/prog/kernel.bpf.c");
EMBED_FILE(bpf_kernel_page_frees, "ebpf/prog/kernel_page_frees.bpf.c");
EMBED_FILE(bpf_kernel_bulk, "ebpf/prog/kernel_bulk.bpf.c");
EMBED_FILE(bpf_processes, "ebpf/prog/processes.bpf.c");

#define ROOT_PID_NAMESPACE 0xeffffffcU

enum need {
    ALWAYS,
    FOR_PROCESS,
    FOR_SEGMENTS, /* a kernel may be built without System V's shared memory */
    FOR_SLAB
};

static const struct {
    const char *name, *structure, *path;
    enum need need;
} members[] = {
    {"TASK_PID", "task_struct", "pid", ALWAYS},
    {"TASK_FLAGS", "task_struct", "flags", ALWAYS},
    {"TASK_MM", "task_struct", "mm", ALWAYS},
    {"TASK_SIGNAL", "task_struct", "signal", ALWAYS},
    {"TASK_GROUP_LEADER", "task_struct", "group_leader", ALWAYS},
    {"TASK_THREAD_PID", "task_struct", "thread_pid", ALWAYS},
    {"TASK_THREAD_POINTER", "task_struct", ARCH_THREAD_POINTER_MEMBER, ALWAYS},
    {"TASK_IN_EXECVE", "task_struct", "in_execve", ALWAYS},
    {"SIGNAL_LIVE", "signal_struct", "live", ALWAYS},
    {"PID_LEVEL", "pid", "level", ALWAYS},
    {"PID_NUMBERS", "pid", "numbers", ALWAYS},
    {"UPID_NR", "upid", "nr", ALWAYS},
    {"UPID_NS", "upid", "ns", ALWAYS},
    {"NAMESPACE_INODE", "pid_namespace", "ns.inum", ALWAYS},
    {"MM_START_STACK", "mm_struct", "start_stack", ALWAYS},
    {"SIGNAL_EXIT_CODE", "signal_struct", "group_exit_code", ALWAYS},
    {"BINPRM_SECURE", "linux_binprm", "secureexec", ALWAYS},
    {"BINPRM_FLAGS", "linux_binprm", "interp_flags", ALWAYS},
    {"MM_START_CODE", "mm_struct", "start_code", FOR_PROCESS},
    {"MM_END_CODE", "mm_struct", "end_code", FOR_PROCESS},
    {"MM_BRK", "mm_struct", "brk", FOR_PROCESS},
    {"MM_HIWATER_RSS", "mm_struct", "hiwater_rss", FOR_PROCESS},
    {"TASK_UTASK", "task_struct", "utask", FOR_PROCESS},
    {"UTASK_RETURNS", "uprobe_task", "return_instances", FOR_PROCESS},
    {"RETURN_ADDRESS", "return_instance", "orig_ret_vaddr", FOR_PROCESS},
    {"MM_XOL_AREA", "mm_struct", "uprobes_state.xol_area", FOR_PROCESS},
    {"XOL_VADDR", "xol_area", "vaddr", FOR_PROCESS},
    {"TASK_NSPROXY", "task_struct", "nsproxy", FOR_SEGMENTS},
    {"NSPROXY_IPC", "nsproxy", "ipc_ns", FOR_SEGMENTS},
    {"XA_NODE_SHIFT", "xa_node", "shift", FOR_SEGMENTS},
    {"XA_NODE_SLOTS", "xa_node", "slots", FOR_SEGMENTS},
    {"SEGMENT_ID", "shmid_kernel", "shm_perm.id", FOR_SEGMENTS},
    {"SEGMENT_SIZE", "shmid_kernel", "shm_segsz", FOR_SEGMENTS},
    {"CACHE_NAME", "kmem_cache", "name", FOR_SLAB},
    {"CACHE_SIZE", "kmem_cache", "size", FOR_SLAB},
    {"CACHE_OBJECT_SIZE", "kmem_cache", "object_size", FOR_SLAB},
};

struct program_shape program_shape_of(const struct capture_options *options, bool has_target,
                                      bool follows_children)
{
    struct program_shape shape = {.in_kernel = options->kernel_kinds,
                                  .has_target = has_target,
                                  .follows_children = follows_children};

    shape.parts = shape.in_kernel ? 1 : 2;
    shape.max_frames = (shape.in_kernel ? KERNEL_DEPTH : 0) + (has_target ? options->max_depth : 0);
    /* A stack takes an entry for each size, and most of the kernel's have only one. */
    shape.max_totals =
        shape.in_kernel ? options->max_stacks + options->max_stacks / 32 : 2 * options->max_stacks;
    shape.max_totals += 64;
    for (shape.ring_size = getpagesize(); shape.ring_size < options->ring_size;)
        shape.ring_size *= 2;
    return shape;
}

static void define(FILE *out, const char *name, int64_t value)
{
    fprintf(out, "#define %s %" PRId64 "\n", name, value);
}

static void define_options(FILE *out, const struct capture_options *options,
                           const struct program_shape *shape)
{
    struct stat namespace;
    bool nested =
        stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != ROOT_PID_NAMESPACE;

    define(out, "IN_KERNEL", shape->in_kernel);
    define(out, "HAS_TARGET", shape->has_target);
    define(out, "KERNEL_KINDS", options->kernel_kinds);
    define(out, "FOLLOW_CHILDREN", shape->follows_children);
    define(out, "RELAYS", shape->relays);
    define(out, "HAS_POOLS", options->allocators.count > 0);
    define(out, "TRACE_CALLS", options->trace_calls);
    fprintf(out, "#define MIN_SIZE %" PRIu64 "ULL\n#define MAX_SIZE %" PRIu64 "ULL\n",
            options->min_size, options->max_size);
    define(out, "SAMPLE_EVERY", options->sample_every ?: 1);
    define(out, "SAMPLE_BYTES", options->sample_bytes);
    define(out, "MAX_DEPTH", options->max_depth);
    define(out, "MAX_FRAMES", shape->max_frames);
    define(out, "MAX_STACKS", options->max_stacks);
    define(out, "MAX_TOTALS", shape->max_totals);
    define(out, "RING_SIZE", shape->ring_size);
    define(out, "PID_NAMESPACE", nested ? namespace.st_ino : 0);
    define(out, "TOOL_PID", getpid());
    define(out, "PAGE_SIZE", getpagesize());
    define(out, "CODE_ADDRESS_MASK", (int64_t)without_signature((1ULL << ARCH_ADDRESS_BITS) - 1));
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        fputs("#define KIND_", out);
        for (const char *letter = memory_kind_names[kind]; *letter; letter++)
            fputc(toupper(*letter), out);
        fprintf(out, " %d\n", kind);
    }
    define(out, "LIFETIME_BUCKETS", LIFETIME_BUCKETS);
    fputs("#define lifetime_limits_ns ((const u64[]){", out);
    for (int i = 0; i < LIFETIME_BUCKETS - 1; i++)
        fprintf(out, "%" PRIu64 "ULL, ", lifetime_limits_ns[i]);
    fputs("})\n", out);
}

static int define_members(FILE *out, const struct program_shape *shape, const struct kernel *kernel,
                          struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
        if (members[i].need == (shape->in_kernel ? FOR_PROCESS : FOR_SLAB))
            continue;
        int64_t bits = kernel_member_offset(kernel, members[i].structure, members[i].path);

        if (bits < 0 && members[i].need == FOR_SEGMENTS)
            continue;
        if (bits < 0)
            return fail(err, "this kernel's struct %s has no %s; %s", members[i].structure,
                        members[i].path,
                        members[i].need == FOR_PROCESS ? "use one built with CONFIG_UPROBES"
                                                       : "memscope needs Linux 5.15 or later");
        define(out, members[i].name, bits / 8);
    }
    define(out, "TASK_IN_EXECVE_MASK",
           1 << kernel_member_offset(kernel, "task_struct", "in_execve") % 8);
    define(out, "BINPRM_SECURE_MASK",
           1 << kernel_member_offset(kernel, "linux_binprm", "secureexec") % 8);
    define(out, "UPID_SIZE", kernel_struct_size(kernel, "upid"));
    return 0;
}

#define DEFINE_SYSCALL(name) define(out, "SYS_" #name, SYS_##name)

static void define_syscalls(FILE *out, const struct kernel *kernel)
{
    enum {
        SHARED_MEMORY_IDS = 2
    };
    static const char *const counters[] = {"MM_FILEPAGES", "MM_ANONPAGES", "MM_SHMEMPAGES"};
    /* An array of plain counters up to Linux 6.1, and of per-CPU ones since. */
    bool is_plain = kernel_struct_size(kernel, "mm_rss_stat") >= 0;
    int64_t tree = kernel_member_offset(kernel, "ipc_ids", "ipcs_idr.idr_rt.xa_head");

    DEFINE_SYSCALL(mmap), DEFINE_SYSCALL(munmap), DEFINE_SYSCALL(mremap), DEFINE_SYSCALL(brk);
    DEFINE_SYSCALL(shmat), DEFINE_SYSCALL(shmdt), DEFINE_SYSCALL(mprotect), DEFINE_SYSCALL(exit);
    DEFINE_SYSCALL(exit_group), DEFINE_SYSCALL(execve), DEFINE_SYSCALL(execveat);
    DEFINE_SYSCALL(rt_sigreturn);
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
        define(out, counters[i], kernel_enum_value(kernel, counters[i]));
    define(out, "MM_RSS",
           kernel_member_offset(kernel, "mm_struct", "rss_stat") / 8 +
               (is_plain ? 0 : kernel_member_offset(kernel, "percpu_counter", "count") / 8));
    define(out, "MM_RSS_STRIDE", is_plain ? 8 : kernel_struct_size(kernel, "percpu_counter"));
    if (kernel_struct_size(kernel, "shmid_kernel") >= 0)
        define(out, "SHM_TREE",
               kernel_member_offset(kernel, "ipc_namespace", "ids") / 8 +
                   SHARED_MEMORY_IDS * kernel_struct_size(kernel, "ipc_ids") + tree / 8);
}

/* Where the CPU's count of interrupt levels is, from its run queue. */
static bool find_preempt_count(const struct kernel *kernel, int64_t *distance, uint32_t *size)
{
    int64_t runqueue = kernel_percpu_offset(kernel, "runqueues", size);
    int64_t count = kernel_percpu_offset(kernel, "pcpu_hot", size);
    int64_t member = kernel_member_offset(kernel, "pcpu_hot", "preempt_count");

    if (count >= 0 && member >= 0) {
        count += member / 8;
        *size = sizeof(int);
    } else {
        count = kernel_percpu_offset(kernel, "__preempt_count", size);
    }
    *distance = count - runqueue;
    return runqueue >= 0 && count >= 0 &&
           kernel_member_offset(kernel, "task_struct", "se.cfs_rq") >= 0 &&
           kernel_member_offset(kernel, "cfs_rq", "rq") >= 0;
}

/* In bits, if the count is kept with the task, as on arm64. Otherwise -1. */
static int64_t task_preempt_count(const struct kernel *kernel)
{
    return kernel_member_offset(kernel, "task_struct", "thread_info.preempt.count");
}

bool program_sees_interrupts(const struct kernel *kernel)
{
    int64_t distance;
    uint32_t size;

    return task_preempt_count(kernel) >= 0 || find_preempt_count(kernel, &distance, &size);
}

static void define_tracepoints(FILE *out, const struct kernel *kernel)
{
    int64_t distance;
    uint32_t size;
    int bulk = kernel_bulk_allocator(kernel), slab = kernel_bulk_slab_allocator(kernel);

    define(out, "KMALLOC_REQUESTED", kernel_tracepoint_takes_pointer(kernel, "kmalloc", 2) ? 3 : 2);
    if (kernel_tracepoint_takes_pointer(kernel, "kmem_cache_alloc", 2))
        define(out, "CACHE_ALLOC_CACHE", 2);
    if (kernel_tracepoint_arguments(kernel, "kmalloc_node") >= 0)
        define(out, "HAS_NODE_TRACEPOINTS", 1);
    if (kernel_tracepoint_arguments(kernel, "module_load") >= 0)
        define(out, "HAS_MODULES", 1);
    define(out, "PERCPU_SIZE",
           kernel_tracepoint_takes_pointer(kernel, "percpu_alloc_percpu", 4) ? 2 : 3);
    define(out, "STRUCT_PAGE_SIZE", kernel_struct_size(kernel, "page"));
    if (bulk >= 0) {
        define(out, "BULK_NR_PAGES", kernel_parameter(kernel, bulk, "nr_pages"));
        define(out, "BULK_PAGE_ARRAY", kernel_parameter(kernel, bulk, "page_array"));
    }
    if (slab >= 0)
        define(out, "BULK_SLAB_RESULT_MASK",
               kernel_result_size(kernel, slab) == 1 ? 0xff : 0xffffffff);
    if (task_preempt_count(kernel) >= 0) {
        define(out, "TASK_PREEMPT_COUNT", task_preempt_count(kernel) / 8);
        /* The wide count came with this variable. */
        size = kernel_percpu_offset(kernel, "local_interrupt_disable_state", &size) < 0 ? 4 : 8;
    } else if (find_preempt_count(kernel, &distance, &size)) {
        define(out, "TASK_CFS_RQ", kernel_member_offset(kernel, "task_struct", "se.cfs_rq") / 8);
        define(out, "CFS_RQ_RQ", kernel_member_offset(kernel, "cfs_rq", "rq") / 8);
        define(out, "PREEMPT_COUNT_FROM_RUNQUEUE", distance);
    } else {
        return;
    }
    /* Serving a soft interrupt, or any level above. The wide count has another field between. */
    define(out, "INTERRUPT_MASK", size > sizeof(int) ? 0xff000100 : 0x7fff0100);
}

/* The files are joined in order, so their includes are left out. */
static void append(FILE *out, const char *text, int part)
{
    fputc('\n', out);
    if (part)
        fprintf(out, "#if !defined(PART) || PART == %d\n", part);
    while (*text) {
        size_t length = strcspn(text, "\n") + 1;

        if (strncmp(text, "#include", 8) != 0 && strncmp(text, "#pragma once", 12) != 0)
            fwrite(text, 1, length, out);
        text += length;
    }
    if (part)
        fputs("#endif\n", out);
}

char *generate_program(const struct capture_options *options, const struct program_shape *shape,
                       const struct kernel *kernel, struct error *err)
{
    /* The parts should take equally long, and memleak's mode has no walk of Python's frames. */
    const struct {
        const char *text;
        bool used;
        int part; /* the only one that has the file, from 1; 0 if all have it */
    } files[] = {
        {bpf_abi, true, 0},
        {bpf_rule, true, 0},
        {bpf_pt_regs, true, 0},
        {bpf_atomics, true, 0},
        {bpf_accounting, true, 0},
        {bpf_losses, true, 0},
        {bpf_frames, true, 0},
        {bpf_traced_call, true, 0},
        {bpf_interpreter, true, 0},
        {bpf_shared, true, 0},
        {bpf_helpers, true, 0},
        {bpf_threads, true, 0},
        {bpf_weights, true, 0},
        {bpf_blocks, true, 0},
        {bpf_modules, shape->in_kernel, 0},
        {bpf_python_reader, !shape->in_kernel, 0},
        {bpf_frame_walk, !shape->in_kernel, 0},
        {bpf_python_state, !shape->in_kernel, 0},
        {bpf_python, !shape->in_kernel && !options->as_memleak, 2},
        {bpf_send_stack, true, 0},
        {bpf_reader, shape->has_target, 0},
        {bpf_step, shape->has_target, 0},
        {bpf_user_stack, shape->has_target, 0},
        {bpf_triggers, shape->has_target, 0},
        {bpf_in_place, !shape->in_kernel, 0},
        {bpf_pending_call, !shape->in_kernel, 0},
        {bpf_calls, !shape->in_kernel, 1},
        {bpf_syscalls, !shape->in_kernel, 2},
        {bpf_kernel_stack, shape->in_kernel, 0},
        {bpf_kernel, shape->in_kernel, 0},
        {bpf_kernel_page_frees, options->kernel_kinds & 1 << KIND_PAGE, 0},
        {bpf_kernel_bulk, shape->in_kernel, 0},
        {bpf_processes, true, options->as_memleak ? shape->parts : 1},
    };
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out) {
        error_format(err, "cannot write the BPF source: %m");
        return NULL;
    }
    define_options(out, options, shape);
    int status = define_members(out, shape, kernel, err);

    if (shape->in_kernel)
        define_tracepoints(out, kernel);
    else
        define_syscalls(out, kernel);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        if (files[i].used)
            append(out, files[i].text, files[i].part);
    fclose(out);
    return status ? NULL : TAKE(text);
}
