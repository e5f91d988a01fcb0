/* Walks a program's stack by the rules that user space has loaded. */

/* A chain of tail calls ends at 33. */
#define FRAMES_PER_RUN (MAX_FRAMES / 30 + 1 > 24 ? MAX_FRAMES / 30 + 1 : 24)
#define MAX_PIECES 256
#define PIECES_IF_NO_TOP 16
#define MAX_STACK_SIZE (1ULL << 30)

/* The value of the last row at or before the address. */
static inline u64 search_node(struct rule_node *node, u64 address)
{
    u64 row = 0;

#pragma unroll
    for (u64 step = NODE_ROWS / 2; step; step /= 2) {
        u64 before = node->addresses[row | step] - address - 1;

        opaque(before);
        row |= (before >> 63) * step;
        opaque(row);
        row &= NODE_ROWS - 1;
    }
    return node->values[row];
}

/* False if user space has not described the place, or if what it said may no longer hold. */
static inline bool look_up_rule(struct scratch *scratch, u64 place)
{
    struct space *space = find32(TABLE(SPACES), scratch->stack.event.space);

    scratch->identity = 0;
    if (!space || place >> ARCH_ADDRESS_BITS)
        return true;
    struct code_key key = {64, __builtin_bswap64(code_place(space->code, place))};
    bool synced = load_acquire(space->synced) == scratch->version;
    struct code_range *range = look_up(TABLE(CODE), &key);

    if (!range)
        return false;
    if (!synced && (!range->mark_address || user_word(range->mark_address) != range->mark))
        return false;
    u64 address = place - range->base;

    scratch->identity = range->identity;
    scratch->rule = address >> 32 ? 0 : range->root;
#pragma nounroll
    for (int level = 0; level < NODE_LEVELS; level++) {
        struct rule_node *node = find32(TABLE(NODES), scratch->rule);

        if (!node) {
            scratch->rule = RULE_NONE;
            break;
        }
        scratch->rule = search_node(node, address);
    }
    return true;
}

/* Sets the scratch's rule and identity. */
static inline bool find_rule(struct scratch *scratch, u64 place)
{
    if (place == scratch->place)
        return true;
    scratch->place = place;

    u64 key = (place ^ scratch->version) * 0x9e3779b97f4a7c15;
    struct cached_rule *cached = (struct cached_rule *)VALUE_OF(CACHE) + (key >> (64 - CACHE_BITS));
    u64 rule = ONCE(cached->rule), identity = ONCE(cached->identity);

    if ((ONCE(cached->check) ^ rule ^ identity) == key) {
        scratch->rule = rule;
        scratch->identity = identity;
        return true;
    }
    if (!look_up_rule(scratch, place))
        return false;
    cached->rule = scratch->rule;
    cached->identity = scratch->identity;
    cached->check = key ^ scratch->rule ^ scratch->identity;
    return true;
}

/* A mapping may be made while an allocator's call is pending, with a return probe on its frame. */
static inline void pass_pending_call(struct scratch *scratch __attribute__((unused)))
{
#if !IN_KERNEL
    struct walk *walk = &scratch->stack.walk;

    if (walk->interrupted || walk->sp > scratch->goal)
        scratch->goal = 0;

    u64 offset = walk->pc - scratch->trampoline;

    if (!scratch->trampoline || offset >= TRAMPOLINE_SIZE)
        return;

    u64 utask = kernel_word(bpf_get_current_task() + TASK_UTASK);

    walk->sp += trampoline_depth(offset);
    walk->pc = offset >= TRAMPOLINE_SYSCALL_END
                   ? user_word(walk->sp - 8)
                   : kernel_word(kernel_word(utask + UTASK_RETURNS) + RETURN_ADDRESS);
#endif
}

/* Adds one frame. False once the stack has ended, in one way or another. */
static inline bool add_frame(struct scratch *scratch, bool is_mapping)
{
    struct stack_event *stack = &scratch->stack;
    struct walk *walk = &stack->walk;

    if (!find_rule(scratch, walk_place(walk))) {
        stack->end = END_COPIED;
        return false;
    }
    u64 depth = stack->depth, frame = walk->pc | walk->interrupted << 63;

    opaque(depth);
    if (depth >= MAX_FRAMES || depth - stack->kernel_depth >= MAX_DEPTH) {
        stack->end = END_TOO_DEEP;
        return false;
    }
    /* A check must not rest on a guess. */
    if (!scratch->identity || (scratch->goal && rule_kind(scratch->rule) == RULE_NONE)) {
        stack->end = END_STUCK;
        return false;
    }
    scratch->frames[depth] = frame;
    scratch->stack_pointers[depth] = walk->sp;
    stack->depth = depth + 1;
    scratch->hash = hash_mix(scratch->hash, frame + scratch->identity);

    enum walk_step step = walk_step(walk, &scratch->reader, scratch->rule);

    if (step == STEP_STUCK)
        stack->end = END_STUCK;
    if (is_mapping)
        pass_pending_call(scratch);
    return step == STEP_ON && walk->sp <= scratch->goal - 1;
}

/* A thread's stack ends below its control block. 0 on a stack of unknown extent, as a fibre's. */
static inline u64 stack_top(u64 sp)
{
    u64 task = bpf_get_current_task();
    u64 first = kernel_word(kernel_word(task + TASK_MM) + MM_START_STACK);
    u64 own = kernel_word(task + TASK_THREAD_POINTER);
    u64 top = own + 8 - sp < first + 8 - sp ? own : first;

    return top + 8 - sp < MAX_STACK_SIZE ? top : 0;
}

/* Sends the rest of the stack, for user space to walk once it knows the code. False if it cannot.
 */
static inline bool copy_stack(struct scratch *scratch)
{
    struct stack_event *stack = &scratch->stack;

    load_walk_registers(&stack->walk, &scratch->reader);
    scratch->hash = hash_mix(hash_mix(scratch->hash, stack->event.time), stack->walk.sp);
    if (no_room_for_stacks())
        return true; /* which record() finds too, and counts */

    u64 address = stack->walk.sp & -(u64)PIECE_SIZE;
    u64 end = stack_top(stack->walk.sp) ?: address + PIECES_IF_NO_TOP * PIECE_SIZE;
    u64 size = end - address < MAX_PIECES * PIECE_SIZE ? end - address : MAX_PIECES * PIECE_SIZE;

    /* The rest of the ring is for events whose loss would cost more than a stack. */
    if (bpf_ringbuf_query(TABLE(EVENTS), BPF_RB_AVAIL_DATA) + size + PIECE_SIZE > RING_SIZE / 8 * 7)
        return false;
#pragma nounroll
    for (int i = 0; i < MAX_PIECES && address < end; i++, address += PIECE_SIZE) {
        struct piece_event *piece = bpf_ringbuf_reserve(TABLE(EVENTS), sizeof(*piece), 0);

        if (!piece)
            return false;
        piece->event = stack->event;
        piece->event.type = EVENT_PIECE;
        piece->stack = stack_id(scratch);
        piece->address = address;
        /* A large frame has pages that were never touched. */
        if (read_user(piece->bytes, PIECE_SIZE, (void *)address))
            bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
        else
            bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    }
    return true;
}

static inline void walk_frames(void *context, struct scratch *scratch, void *walker,
                               bool is_mapping)
{
#pragma nounroll
    for (int i = 0; add_frame(scratch, is_mapping); i++) {
        if (i == FRAMES_PER_RUN - 1) {
            scratch->resuming = true;
            go_to_walker(context, walker);
            scratch->resuming = false;
            scratch->stack.end = END_TOO_DEEP;
            break;
        }
    }
}

static inline void end_walk(struct scratch *scratch)
{
    struct stack_event *stack = &scratch->stack;

    if (ONCE(stack->end) == END_COPIED && !copy_stack(scratch))
        stack->end = END_LOST;
}

static inline void record_walk(struct thread *thread, bool is_mapping)
{
    end_walk(&thread->scratch);
    record(thread, &thread->scratch, is_mapping);
}

static inline void begin_walk(struct scratch *scratch, struct walk *from)
{
    struct space *space = find32(TABLE(SPACES), scratch->stack.event.space);

    scratch->version = space ? ONCE(space->version) : 0;
    scratch->runs_python = space && ONCE(space->runs_python);
    scratch->has_python = false;
    scratch->reader.size = 0;
    scratch->trampoline = 0;
    scratch->goal = 0;
    scratch->place = 0;
    scratch->identity = 0;
    scratch->stack.walk = *from;
}
