/* The kernel's allocators. Argument numbers and offsets come from the running kernel's BTF. */

#define ZERO_SIZE_POINTER 16

/* Of scratch space. A program does not interrupt itself, but others do, so each has its own. */
enum area {
    AREA_KMALLOC,
    AREA_CACHE_ALLOC,
    AREA_KMALLOC_NODE,
    AREA_CACHE_ALLOC_NODE,
    AREA_PAGE,
    AREA_PERCPU,
    AREA_BULK_PAGES_ENTRY,
    AREA_BULK_PAGES_EXIT,
    AREA_BULK_SLAB_ENTRY,
    AREA_BULK_SLAB_EXIT,
    AREA_BULK_FREE,
    AREA_COUNT
};

_Static_assert((int)AREA_COUNT == SCRATCH_AREAS, "SCRATCH_AREAS");

/* Not 0 in an interrupt, and different for each level of them. */
static inline u32 in_interrupt(void)
{
#ifdef PREEMPT_COUNT_FROM_RUNQUEUE
    /* Variables of a CPU have no address that we can learn, but its run queue is one of them. */
    char *queue = *(char **)((char *)bpf_get_current_task_btf() + TASK_CFS_RQ);
    u64 runqueue = *(u64 *)(queue + CFS_RQ_RQ);

    return kernel_int(runqueue + PREEMPT_COUNT_FROM_RUNQUEUE) & INTERRUPT_MASK;
#elif defined(TASK_PREEMPT_COUNT)
    return kernel_int(bpf_get_current_task() + TASK_PREEMPT_COUNT) & INTERRUPT_MASK;
#else
    return 0;
#endif
}

/* Tells apart all that can be inside one function at once: tasks, and each CPU's interrupts. */
static inline u64 execution_context(void)
{
    u64 level = in_interrupt();

    return level ? level << 32 | bpf_get_smp_processor_id() : (u32)bpf_get_current_pid_tgid();
}

/* For fentry and fexit. The verifier refuses a direct read of some types, as `struct page **`. */
static inline u64 function_argument(void *context, u32 index)
{
    return kernel_word((u64)context + 8 * index);
}

struct kernel_allocation {
    enum area area;
    u32 kind;
    u64 address, requested, bytes, call_site, detail;
};

#if HAS_TARGET
static inline void begin_program_walk(struct scratch *scratch)
{
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
    struct walk from = walk_from_saved(regs);

    /* In exec and exit, the program's stack is gone at some point. */
    if (kernel_int(bpf_get_current_task() + TASK_IN_EXECVE) & TASK_IN_EXECVE_MASK ||
        kernel_int(bpf_get_current_task() + TASK_FLAGS) & PF_EXITING)
        from.pc = 0;
    begin_walk(scratch, &from);
}

/* One copy of the walk serves all the allocators. */
int walk_stack(void *context)
{
    struct thread *thread = known_thread();

    if (thread) {
        walk_frames(context, &thread->scratch, TABLE(WALKER), false);
        record_walk(thread, false);
    }
    return 0;
}
#endif

/* NULL if what is running is not traced. `thread` is set to NULL in an interrupt. */
static inline struct scratch *find_scratch(enum area area __attribute__((unused)),
                                           struct thread **thread)
{
#if HAS_TARGET
    *thread = current_thread();
    return *thread && !in_interrupt() ? &(*thread)->scratch : NULL;
#else
    *thread = in_interrupt() ? NULL : current_thread();
    return *thread && (*thread)->is_tool ? NULL : find32(TABLE(SCRATCH), area);
#endif
}

static inline void allocated(void *context, struct kernel_allocation *made)
{
    if (made->address <= ZERO_SIZE_POINTER || !allocation_wanted(made->bytes))
        return;
    struct thread *thread;
    struct scratch *scratch = find_scratch(made->area, &thread);

    if (!scratch)
        return;
    /* Looking first keeps the cache line shared. */
    if (made->kind == KIND_PAGE && !GLOBALS->page_orders[page_order(made->detail) % PAGE_ORDERS])
        GLOBALS->page_orders[page_order(made->detail) % PAGE_ORDERS] = true;
    trace_call(thread, CALL_ALLOC_ENTERED, 0, made->bytes);
    trace_call(thread, CALL_ALLOC_EXITED, made->address, made->bytes);
    scratch->address = made->address;
    scratch->size = scratch->block.bytes = made->bytes;
    scratch->block.extra = made->bytes - made->requested;
    scratch->stack.call_site = made->call_site;
    begin_stack(scratch, thread ? thread->space : 0, made->kind, made->detail);
    read_kernel_stack(context, scratch, made->area);
#if HAS_TARGET
    begin_program_walk(scratch);
    go_to_walker(context, TABLE(WALKER));
    lose(LOSS_INSERTS);
#else
    record(thread, scratch, false);
#endif
}

static inline void release_kernel_block(u32 kind, u64 address, struct block *block)
{
    struct thread *thread = known_thread();

    trace_call(thread, CALL_FREE_ENTERED, address, block->bytes);
    release_block(thread, 0, kind, block_key(address, kind), block);
}

static inline void freed(u32 kind, u64 address)
{
    struct block block;

    if (counting_frees() && take_block(block_key(address, kind), &block, false))
        release_kernel_block(kind, address, &block);
}

#if KERNEL_KINDS & (1 << KIND_SLAB)
static inline void kmalloc_done(struct bpf_raw_tracepoint_args *context, enum area area)
{
    struct kernel_allocation made = {
        .area = area,
        .kind = KIND_SLAB,
        .call_site = context->args[0],
        .address = context->args[1],
        .requested = context->args[KMALLOC_REQUESTED],
        .bytes = context->args[KMALLOC_REQUESTED + 1],
        .detail = context->args[KMALLOC_REQUESTED + 1],
    };

    allocated(context, &made);
}

static inline void cache_alloc_done(struct bpf_raw_tracepoint_args *context, enum area area)
{
    struct kernel_allocation made = {
        .area = area,
        .kind = KIND_SLAB,
        .call_site = context->args[0],
        .address = context->args[1],
#ifdef CACHE_ALLOC_CACHE
        .detail = context->args[CACHE_ALLOC_CACHE],
#else
        .requested = context->args[2],
        .bytes = context->args[3],
#endif
    };

#ifdef CACHE_ALLOC_CACHE
    u64 sizes = kernel_word(made.detail + CACHE_SIZE);

    made.bytes = (u32)sizes;
    made.requested = CACHE_OBJECT_SIZE == CACHE_SIZE + 4
                         ? sizes >> 32
                         : kernel_int(made.detail + CACHE_OBJECT_SIZE);
#endif
    allocated(context, &made);
}

int tp_kmalloc(struct bpf_raw_tracepoint_args *context)
{
    kmalloc_done(context, AREA_KMALLOC);
    return 0;
}

int tp_kmem_cache_alloc(struct bpf_raw_tracepoint_args *context)
{
    cache_alloc_done(context, AREA_CACHE_ALLOC);
    return 0;
}

#ifdef HAS_NODE_TRACEPOINTS
int tp_kmalloc_node(struct bpf_raw_tracepoint_args *context)
{
    kmalloc_done(context, AREA_KMALLOC_NODE);
    return 0;
}

int tp_kmem_cache_alloc_node(struct bpf_raw_tracepoint_args *context)
{
    cache_alloc_done(context, AREA_CACHE_ALLOC_NODE);
    return 0;
}
#endif

int tp_kfree(struct bpf_raw_tracepoint_args *context)
{
    freed(KIND_SLAB, context->args[1]);
    return 0;
}

int tp_kmem_cache_free(struct bpf_raw_tracepoint_args *context)
{
    freed(KIND_SLAB, context->args[1]);
    return 0;
}

/* It has no tracepoint. */
int fentry_kfree_nolock(void *context)
{
    freed(KIND_SLAB, function_argument(context, 0));
    return 0;
}

/* kfree_rcu's batches wait for seconds, and some are then freed unseen. So this is the free. */
int fentry_kfree_rcu(void *context)
{
    u64 head = function_argument(context, 0), object = function_argument(context, 1);

    /* Older kernels pass the offset of the rcu_head within the object. */
    freed(KIND_SLAB, object < PAGE_SIZE ? head - object : object);
    return 0;
}
#endif

#if KERNEL_KINDS & (1 << KIND_PAGE)
/* Nothing is mapped just below the array of struct page. On arm64 its place is not to be found. */
static inline void find_first_page(u64 page __attribute__((unused)))
{
#ifdef ARCH_PAGE_ARRAY_ALIGNMENT
    u64 base = page & -ARCH_PAGE_ARRAY_ALIGNMENT, word;

#pragma nounroll
    for (int i = 0; i < 256; i++, base -= ARCH_PAGE_ARRAY_ALIGNMENT)
        if (read_kernel(&word, sizeof(word), (void *)(base - sizeof(word))))
            break;
    GLOBALS->first_page = base;
#endif
}

int tp_mm_page_alloc(struct bpf_raw_tracepoint_args *context)
{
    u64 order = context->args[1] & 63;
    struct kernel_allocation made = {
        .area = AREA_PAGE,
        .kind = KIND_PAGE,
        .address = context->args[0],
        .requested = (u64)PAGE_SIZE << order,
        .bytes = (u64)PAGE_SIZE << order,
        .detail = page_detail(context->args[2], context->args[3], order),
    };

#ifdef BULK_PAGE_ARRAY
    /* See kernel_bulk.bpf.c. Looking first saves taking a lock. */
    u64 bulk_call = execution_context();

    if (find64(TABLE(BATCHES), bulk_call))
        remove64(TABLE(BATCHES), bulk_call);
#endif
    if (made.address && !GLOBALS->first_page)
        find_first_page(made.address);
    allocated(context, &made);
    return 0;
}
#endif

#if KERNEL_KINDS & (1 << KIND_PERCPU)
int tp_percpu_alloc_percpu(struct bpf_raw_tracepoint_args *context)
{
    struct kernel_allocation made = {
        .area = AREA_PERCPU,
        .kind = KIND_PERCPU,
        .call_site = PERCPU_SIZE > 2 ? context->args[0] : 0,
        .address = context->args[PERCPU_SIZE + 4],
        .requested = context->args[PERCPU_SIZE],
        .bytes = context->args[PERCPU_SIZE],
    };

    allocated(context, &made);
    return 0;
}

int tp_percpu_free_percpu(struct bpf_raw_tracepoint_args *context)
{
    freed(KIND_PERCPU, context->args[2]);
    return 0;
}
#endif
