/*
 * Mappings, taken from the system calls. That sees raw calls and a patched libc too, and needs no
 * return probe, which a signal handler on an alternate stack would make fatal.
 */

#define PROT_EXEC 4
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20
#define MREMAP_FIXED 2
#define MREMAP_DONTUNMAP 4
#define SIGSTOP 19
#define SIG_IGN 1
#define IS_ERROR(result) ((result) > -4096ULL)

static inline bool maps_or_unmaps(u64 number)
{
    return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap ||
           number == SYS_brk || number == SYS_shmat || number == SYS_shmdt;
}

static inline u64 current_mm(void)
{
    return kernel_word(bpf_get_current_task() + TASK_MM);
}

/* A 32-bit program's calls have other numbers. */
static inline struct thread *calling_thread(struct pt_regs *regs, u64 saved_regs)
{
    struct thread *thread = current_thread();

    return thread && !read_kernel(regs, sizeof(*regs), (void *)saved_regs) && regs_are_native(regs)
               ? thread
               : NULL;
}

/* Resident memory. */

static inline u64 resident_pages(u64 mm, int counter)
{
    s64 pages = kernel_word(mm + MM_RSS + counter * MM_RSS_STRIDE);

    return pages > 0 ? pages : 0;
}

/* Just before an address space goes, since a short life falls between two looks at /proc. */
static inline void send_resident(void)
{
    u32 *space = find32(TABLE(PROCESSES), current_pid());
    u64 mm = current_mm();

    if (!space || !mm)
        return;

    u64 private = resident_pages(mm, MM_ANONPAGES) + resident_pages(mm, MM_SHMEMPAGES);
    struct resident_event event = {
        .event = {EVENT_RESIDENT, *space, bpf_ktime_get_ns()},
        .pages = private + resident_pages(mm, MM_FILEPAGES),
        .private_pages = private,
        .highest_pages = kernel_word(mm + MM_HIWATER_RSS),
    };

    send(&event, sizeof(event), wake_if_filling());
}

int tp_signal_deliver(struct bpf_raw_tracepoint_args *context)
{
    u64 handler = kernel_word(context->args[2]);
    struct thread *thread = known_thread();

    /* With no handler, the signal may be fatal. */
    if (!handler)
        send_resident();
    else if (thread && handler != SIG_IGN)
        thread->handlers++;
    return 0;
}

/* Code that moves. */

static inline bool overlaps(struct address_range *range, u64 start, u64 size)
{
    return start < range->end && range->start < start + size;
}

static inline bool covers_probes(struct space *space, u64 start, u64 size)
{
    /* Until user space has seen the program, it may have had probes from its birth. */
    if (!space->knows_probes) {
        struct address_range text = {kernel_word(current_mm() + MM_START_CODE),
                                     kernel_word(current_mm() + MM_END_CODE)};

        return GLOBALS->programs_have_probes && overlaps(&text, start, size);
    }
    for (int i = 0; i < PROBED_RANGES; i++)
        if (overlaps(&space->probed[i], start, size))
            return true;
    return false;
}

/*
 * A program that copies its code, as for huge pages, copies our breakpoints, and the kernel takes
 * them for the program's own. So the process is stopped at the call that puts a copy in the place
 * of probed code, and user space removes them before it goes on.
 */
static inline void guard_probes(struct thread *thread, u64 number, u64 *arguments, u64 pc)
{
    struct space *space = find32(TABLE(SPACES), thread->space);
    bool remaps = number == SYS_mremap, maps = number == SYS_mmap;
    u64 start = remaps ? arguments[5] : arguments[1], size = remaps ? arguments[3] : arguments[2];
    bool runs = arguments[3] & PROT_EXEC;

    if (!space || overlaps(&space->loader, pc, 1) || !covers_probes(space, start, size))
        return;
    if (number == SYS_munmap || (maps && arguments[4] & MAP_FIXED))
        space->displaced = true;

    /* Fresh anonymous memory has nothing in it yet, and an mprotect is to follow. */
    bool installs = remaps ? arguments[4] & MREMAP_FIXED
                           : space->displaced && runs && number != SYS_munmap &&
                                 !(maps && arguments[4] & MAP_ANONYMOUS);
    struct moved_event event = {
        {EVENT_MOVED, thread->space, bpf_ktime_get_ns()}, {start, start + size}, thread->tid};

    if (installs && !bpf_ringbuf_output(TABLE(EVENTS), &event, sizeof(event), BPF_RB_FORCE_WAKEUP))
        bpf_send_signal(SIGSTOP);
}

int tp_sys_enter(struct bpf_raw_tracepoint_args *context)
{
    u64 number = context->args[1];
    struct pt_regs regs;

    if (number == SYS_exit_group || number == SYS_exit || number == SYS_execve ||
        number == SYS_execveat)
        send_resident();
    if (number == SYS_rt_sigreturn)
        end_handler();
    if (!maps_or_unmaps(number) && number != SYS_mprotect)
        return 0;

    struct thread *thread = calling_thread(&regs, context->args[0]);

    if (!thread)
        return 0;
    load_syscall_arguments(thread->arguments, &regs);
    if (number != SYS_brk && number != SYS_shmat && number != SYS_shmdt)
        guard_probes(thread, number, thread->arguments, regs_pc(&regs));
    if (number == SYS_mprotect)
        return 0;
    thread->mapping_entered = bpf_ktime_get_ns();
    thread->old_break = kernel_word(current_mm() + MM_BRK);
    return 0;
}

/* Finds a System V segment in the kernel's tree of them. 0 if it is not there. */
static inline u64 segment_size(u32 id)
{
#ifdef SHM_TREE
    u64 nsproxy = kernel_word(bpf_get_current_task() + TASK_NSPROXY);
    u64 entry = kernel_word(kernel_word(nsproxy + NSPROXY_IPC) + SHM_TREE);

    /* An id's low 15 bits are its index. The low bits of an inner node's address are 2. */
    for (int level = 0; level < 4 && entry % 4 == 2; level++) {
        u64 node = entry - 2, shift = kernel_int(node + XA_NODE_SHIFT) & 63;

        entry = kernel_word(node + XA_NODE_SLOTS + 8 * ((id & 0x7fff) >> shift & 63));
    }
    if (kernel_int(entry + SEGMENT_ID) == id)
        return kernel_word(entry + SEGMENT_SIZE);
#endif
    lose(LOSS_UNREADABLE);
    return 0;
}

static inline void describe_mapping(struct thread *thread, u64 number, u64 result)
{
    struct mapping_event *mapping = &thread->scratch.mapping;
    u64 *arguments = thread->arguments, old_break = thread->old_break;

    mapping->address = result;
    mapping->old_address = arguments[1] & ARCH_POINTER_MASK;
    mapping->size = mapping->old_size = 0;
    if (number == SYS_mmap) {
        mapping->size = arguments[2];
    } else if (number == SYS_munmap) {
        mapping->old_size = arguments[2];
    } else if (number == SYS_mremap) {
        mapping->old_size = arguments[4] & MREMAP_DONTUNMAP ? 0 : arguments[2];
        mapping->size = arguments[3];
    } else if (number == SYS_shmat) {
        mapping->size = segment_size(arguments[1]);
    } else if (number == SYS_shmdt) {
        mapping->old_size = WHOLE_MAPPING;
    } else if (arguments[1] == result && result > old_break) {
        mapping->address = old_break;
        mapping->size = result - old_break;
    } else if (arguments[1] == result) {
        mapping->old_size = old_break - result;
    }
}

int tp_sys_exit(struct bpf_raw_tracepoint_args *context)
{
    u64 number = saved_syscall_number(context->args[0]), result = context->args[1];
    struct thread *thread = maps_or_unmaps(number) ? known_thread() : NULL;
    struct pt_regs regs;

    if (!thread || !thread->mapping_entered)
        return 0;

    struct scratch *scratch = &thread->scratch;
    struct mapping_event *mapping = &scratch->mapping;
    struct space *space = find32(TABLE(SPACES), thread->space);

    mapping->entered = thread->mapping_entered;
    thread->mapping_entered = 0;
    if (!space || IS_ERROR(result) || !counting_frees() ||
        read_kernel(&regs, sizeof(regs), (void *)context->args[0]))
        return 0;
    describe_mapping(thread, number, result);
    if (!mapping->size && !mapping->old_size)
        return 0;
    /* Even a mapping that is not counted replaces what was there. */
    if (!mapping->size || !allocation_wanted(mapping->size) ||
        overlaps(&space->loader, regs_pc(&regs), 1)) {
        send_mapping(thread, mapping, 0);
        return 0;
    }

    struct walk from = walk_from(&regs);

    scratch->size = mapping->size;
    begin_stack(scratch, thread->space, KIND_MMAP, 0);
    begin_walk(scratch, &from);
    scratch->trampoline = return_trampoline();
    if (inside_call(&thread->call, &regs))
        scratch->goal = thread->call.sp + CALL_PUSHES;
    walk_python_first(context, scratch, TABLE(WALKER));
    go_to_walker(context, TABLE(WALKER));
    lose(LOSS_INSERTS);
    return 0;
}

/*
 * Inside an allocator's call, the walk has that call's frame as its goal, and the mapping is the
 * allocator's own. It is not if a signal handler made it, or if the call is long gone.
 */
int walk_stack(void *context)
{
    struct thread *thread = known_thread();

    if (!thread)
        return 0;

    struct scratch *scratch = &thread->scratch;

    walk_frames(context, scratch, TABLE(WALKER), true);
    scratch->resuming = false;
    if (found_other_call(thread)) {
        scratch->goal = 0;
        go_to_walker(context, TABLE(WALKER));
        scratch->stack.end = END_TOO_DEEP;
    }
    if (scratch->goal &&
        (scratch->stack.walk.sp == scratch->goal || scratch->stack.end != END_WHOLE))
        send_mapping(thread, &scratch->mapping, 0);
    else
        record_walk(thread, true);
    return 0;
}
