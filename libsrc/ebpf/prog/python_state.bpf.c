/* What the walk of Python's frames keeps for a thread, and how its result is sent. */

struct python_thread {
    struct python_interpreter python;
    struct python_walk walk;
    struct python_frame frame;
    u64 seed, runs;
    struct python_reader reader;
    struct python_stack_event stack;
    struct python_frame frames[MAX_DEPTH];
    u32 room_for_stack_pointers[MAX_FRAMES];
};

_Static_assert(sizeof(struct python_thread) <= PYTHON_THREAD_SIZE(MAX_FRAMES),
               "PYTHON_THREAD_SIZE");

/* Has the Python frames walked, and then the native ones. Returns only if there is no Python. */
static inline void walk_python_first(void *context, struct scratch *scratch, void *walker)
{
    if (!scratch->runs_python)
        return;
    scratch->resuming = true;
    go_to_python_walker(context, walker);
    scratch->resuming = false;
}

/* Goes just before the stack that it belongs to. */
static inline bool send_python_stack(struct scratch *scratch, u64 id)
{
    struct python_thread *state = find64(TABLE(PYTHON_THREADS), bpf_get_current_pid_tgid());

    if (!state)
        return false;

    u64 count = state->stack.count, depth = scratch->stack.depth;

    opaque(count);
    opaque(depth);
    if (count > MAX_DEPTH || depth > MAX_FRAMES)
        return false;
    state->stack.event.type = EVENT_PYTHON_STACK;
    state->stack.id = id;
    state->stack.native_depth = depth;
    read_kernel(&state->frames[count], 4 * depth, scratch->stack_pointers);
    return bpf_ringbuf_output(TABLE(EVENTS), &state->stack,
                              sizeof(state->stack) + sizeof(*state->frames) * count + 4 * depth,
                              BPF_RB_NO_WAKEUP) == 0;
}
