/* Which process a thread belongs to, and the state that it keeps between hits. */

#define PF_EXITING 4
#define MAX_PID_LEVELS 33
#define STACK_WINDOW 1024

/* A part of the stack, read in one go. */
struct stack_reader {
    u64 base, size;
    u64 words[STACK_WINDOW / 8];
};

/* An allocation whose stack is being found. */
struct scratch {
    u64 address, size, wrapped;
    struct block block;
    struct mapping_event mapping;
    u64 hash, version, generation;
#if IN_KERNEL
    u64 renamed; /* see modules.bpf.c */
#endif
    u64 goal;       /* if not 0, the walk only checks that some frame begins here */
    u64 trampoline; /* what stands for a return address while a return probe is pending, or 0 */
    u64 place, rule, identity;   /* of the latest frame */
    u64 resuming;                /* the program has called itself, to go on with the walk */
    u32 runs_python, has_python; /* the process has an interpreter; the stack has its frames */
    struct stack_reader reader;
    struct stack_event stack;
    u64 frames[MAX_FRAMES];
    u32 stack_pointers[MAX_FRAMES]; /* their low halves, by which Python's frames find a place */
};

/* The outermost allocator call that has not returned. */
struct call {
    union cookie cookie; /* 0 if there is none */
    u64 ip, sp, return_address;
    u64 size, pointer;
    union {
        u64 entered; /* when, for a pool's function */
        u64 extra;   /* xallocx's third argument */
    };
    u64 old_key; /* of the block that realloc has taken out of the table; 0 if none */
    struct block old;
};

struct thread {
    u32 space, slot;
    u32 tid, is_tool;
    u64 last_key, last_born; /* of its latest block */
    u64 arguments[8];
    u64 mapping_entered, old_break; /* the first is 0 unless such a system call is under way */
    struct call call;
    struct call interrupted; /* by a signal handler that has made calls of its own */
    /* Handlers begun less handlers ended: now, and as each of those two calls was entered. */
    u32 handlers, handlers_at_call, handlers_at_interrupted;
#if HAS_TARGET
    /* Here and not by CPU, since a probe's program can be preempted. */
    struct scratch scratch;
#endif
};

_Static_assert(sizeof(struct call) <= CALL_SIZE, "CALL_SIZE");
_Static_assert(sizeof(struct scratch) <= SCRATCH_SIZE(MAX_FRAMES), "SCRATCH_SIZE");
_Static_assert(sizeof(struct thread) <= THREAD_SIZE(HAS_TARGET ? MAX_FRAMES : 0), "THREAD_SIZE");

/* The task's id in the tool's pid namespace; 0 if it has none there. */
static inline u32 visible_tid(u64 task)
{
#if PID_NAMESPACE
    u64 pid = kernel_word(task + TASK_THREAD_PID);
    u32 levels = kernel_int(pid + PID_LEVEL);

#pragma nounroll
    for (u32 level = 0; level < MAX_PID_LEVELS; level++) {
        u64 entry = pid + PID_NUMBERS + level * UPID_SIZE, last = levels;

        /* Or the two bounds are merged into one that the verifier cannot follow. */
        opaque(last);
        if (level > last)
            break;

        if (kernel_int(kernel_word(entry + UPID_NS) + NAMESPACE_INODE) == PID_NAMESPACE)
            return kernel_int(entry + UPID_NR);
    }
    return 0;
#else
    return kernel_int(task + TASK_PID);
#endif
}

static inline u32 current_pid(void)
{
#if PID_NAMESPACE
    return visible_tid(kernel_word(bpf_get_current_task() + TASK_GROUP_LEADER));
#else
    return bpf_get_current_pid_tgid() >> 32;
#endif
}

static inline struct thread *known_thread(void)
{
    return find64(TABLE(THREADS), bpf_get_current_pid_tgid());
}

static inline void name_thread(struct thread *thread)
{
    struct thread_name *name = find32(TABLE(NAMES), thread->slot);

    if (name && thread->slot) {
        name->space = thread->space;
        bpf_get_current_comm(name->comm, sizeof(name->comm));
        name->tid = thread->tid;
    }
}

/* NULL if the thread is not traced. */
static inline struct thread *current_thread(void)
{
    struct thread *thread = known_thread();

    if (thread)
        return thread;
    u32 pid = current_pid(), space = 0;
#if HAS_TARGET
    u32 *traced = find32(TABLE(PROCESSES), pid);

    if (!traced)
        return NULL;
    space = *traced;
#endif
    u64 task = bpf_get_current_task();

    /* Nothing would remove its state. */
    if (kernel_int(task + TASK_FLAGS) & PF_EXITING)
        return NULL;
    insert64(TABLE(THREADS), bpf_get_current_pid_tgid(), VALUE_OF(ZEROS));
    thread = known_thread();
    if (!thread) {
        if (HAS_TARGET)
            lose(LOSS_THREADS);
        return NULL;
    }
    u64 slot = take_number(TABLE(FREE_SLOTS), &GLOBALS->slots_used);

    thread->space = space;
    thread->slot = slot < THREAD_SLOTS ? slot : 0;
    thread->tid = visible_tid(task);
    thread->is_tool = pid == TOOL_PID;
    name_thread(thread);
    return thread;
}

static inline void trace_call(struct thread *thread, u32 moment, u64 address, u64 size)
{
    if (!TRACE_CALLS)
        return;
    struct call_event call = {
        .event = {.type = EVENT_CALL, .time = bpf_ktime_get_ns()},
        .moment = moment,
        .tid = thread ? thread->tid : 0,
        .cpu = bpf_get_smp_processor_id(),
        .address = address,
        .size = size,
    };

    bpf_get_current_comm(call.comm, sizeof(call.comm));
    send(&call, sizeof(call), wake_if_filling());
}
