/* From a finished stack to a counted allocation. A stack's frames are sent out once. */

static inline void begin_stack(struct scratch *scratch, u32 space, u32 kind, u64 detail)
{
    scratch->stack.event.space = space;
    scratch->stack.event.time = bpf_ktime_get_ns();
    scratch->generation = stack_generation(ONCE(GLOBALS->generation));
    scratch->stack.kind = kind;
    scratch->stack.end = END_WHOLE;
    scratch->stack.depth = 0;
    scratch->stack.detail = detail;
    scratch->hash = hash_mix(hash_mix(space, (u64)kind << 32), detail);
}

static inline bool send_stack(struct scratch *scratch, u64 id)
{
    u64 depth = scratch->stack.depth;

    opaque(depth);
    if (depth > MAX_FRAMES || scratch->stack.end == END_LOST)
        return false;
    scratch->stack.event.type = EVENT_STACK;
    scratch->stack.id = id;
#if IN_KERNEL
    scratch->stack.cache[0] = 0;
    if (scratch->stack.kind == KIND_SLAB && (s64)scratch->stack.detail < 0)
        read_kernel_text(scratch->stack.cache, sizeof(scratch->stack.cache),
                         (void *)kernel_word(scratch->stack.detail + CACHE_NAME));
#else
    if (scratch->has_python && !send_python_stack(scratch, id))
        return false;
#endif
    return bpf_ringbuf_output(TABLE(EVENTS), &scratch->stack, sizeof(scratch->stack) + 8 * depth,
                              scratch->stack.end == END_COPIED ? BPF_RB_FORCE_WAKEUP
                                                               : wake_if_filling()) == 0;
}

static inline u64 stack_id(struct scratch *scratch)
{
    return hash_mix(scratch->hash, scratch->stack.end) << 4 | scratch->generation | STACK_KEPT;
}

static inline bool no_room_for_stacks(void)
{
    return ONCE(GLOBALS->stacks_used) >= MAX_STACKS || ONCE(GLOBALS->totals_used) >= MAX_TOTALS;
}

/* Gives the stack's id, or 0 if it is lost. It is sent first, so every id in use has frames. */
static inline u64 keep_stack(struct scratch *scratch, bool *exact_size)
{
#if IN_KERNEL
    if (ONCE(GLOBALS->module_changes) || !find64(TABLE(STACKS), stack_id(scratch)))
        send_frame_names(scratch);
#endif
    u64 id = stack_id(scratch);
    bool copied = scratch->stack.end == END_COPIED;
    struct stack_sizes *sizes = find64(TABLE(STACKS), id);

    if (!sizes) {
        if (no_room_for_stacks()) {
            lose(LOSS_STACKS);
            return 0;
        }
        if (!send_stack(scratch, id)) {
            lose(LOSS_STACK_RING);
            return 0;
        }
        /* A copy's id is used once. */
        if (!copied && insert64(TABLE(STACKS), id, VALUE_OF(ZEROS)) == 0)
            atomic_add(GLOBALS->stacks_used, 1);
        sizes = find64(TABLE(STACKS), id);
    }
    *exact_size = !sizes || claim_size(sizes, scratch->size);
    return id;
}

static inline void send_mapping(struct thread *thread, struct mapping_event *mapping, u64 stack)
{
    mapping->event.type = EVENT_MAPPING;
    mapping->event.space = thread->space;
    mapping->event.time = bpf_ktime_get_ns();
    mapping->stack = stack;
    mapping->slot = thread->slot;
    mapping->cpu = bpf_get_smp_processor_id();
    send(mapping, sizeof(*mapping), wake_if_filling());
}

static inline void record(struct thread *thread, struct scratch *scratch, bool is_mapping)
{
    bool exact_size = false;
    u64 stack = keep_stack(scratch, &exact_size);

    if (is_mapping)
        send_mapping(thread, &scratch->mapping, stack ?: lost_stack(thread->space, KIND_MMAP));
    else
        add_block(thread, scratch, IN_KERNEL ? below_8(scratch->stack.kind) : KIND_HEAP, stack,
                  exact_size);
}
