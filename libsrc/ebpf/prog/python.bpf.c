/*
 * Walks a thread's Python frames, before its native ones. This is a program of its own, which is
 * loaded only when some process has an interpreter.
 */

/* The rest of a chain of 33 tail calls is left to the native walk. */
#define PYTHON_RUNS 16
#define PYTHON_FRAMES_PER_RUN (MAX_DEPTH / PYTHON_RUNS + 1)

static inline bool send_python_part(struct python_thread *state, enum python_part part, u64 size,
                                    u64 room)
{
    const struct python_code *code = &state->walk.code;
    struct python_part_event *event = bpf_ringbuf_reserve(TABLE(EVENTS), sizeof(*event) + room, 0);

    if (!event)
        return false;
    event->event = state->stack.event;
    event->event.type = EVENT_PYTHON_PART;
    event->code = code->id;
    event->address = code->parts[part];
    event->part = part;
    event->minor = state->python.layout.minor;
    event->first_line = code->first_line;
    event->size = read_user(event + 1, size, (void *)code->parts[part]) ? 0 : code->sizes[part];
    bpf_ringbuf_submit(event, size > 4096 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return true;
}

/* The verifier wants a constant for the room that is reserved. */
static inline bool send_part_in_its_size(struct python_thread *state, enum python_part part)
{
    u64 size = state->walk.code.sizes[part];

    opaque(size);
    if (size <= 256)
        return send_python_part(state, part, size, 256);
    if (size <= 4096)
        return send_python_part(state, part, size, 4096);
    if (size <= 32768)
        return send_python_part(state, part, size, 32768);
    return size <= PYTHON_MAX_PART && send_python_part(state, part, size, PYTHON_MAX_PART);
}

/* Now, since the code may be dead by the time that user space hears of it. */
static inline bool send_code_if_new(struct python_thread *state)
{
    u64 id = state->walk.code.id;
    u64 *known = (u64 *)VALUE_OF(PYTHON_KNOWN) + (id >> (64 - PYTHON_KNOWN_BITS));

    if (ONCE(*known) == id)
        return true;
    if (!send_part_in_its_size(state, PYTHON_NAME) || !send_part_in_its_size(state, PYTHON_FILE) ||
        !send_part_in_its_size(state, PYTHON_LINES))
        return false;
    *known = id;
    return true;
}

static inline enum python_end add_python_frame(struct python_thread *state, struct scratch *scratch)
{
    struct python_frame *frame = &state->frame;
    enum python_end end =
        python_walk_step(&state->walk, &state->reader, &state->python, state->seed, frame);

    if (end == PYTHON_BROKEN || (ONCE(frame->code) && !send_code_if_new(state)))
        return PYTHON_BROKEN;

    u64 count = ONCE(state->stack.count);

    opaque(count);
    if (count >= MAX_DEPTH)
        return PYTHON_TOO_DEEP;
    state->frames[count] = *frame;
    state->stack.count = count + 1;
    scratch->hash =
        hash_mix(scratch->hash, frame->code + 2ULL * frame->offset + (frame->anchor & 1));
    return ONCE(state->walk.frame) ? PYTHON_GOES_ON : PYTHON_WHOLE;
}

/* NULL if the thread runs no Python code. */
static inline struct python_thread *begin_python_walk(struct scratch *scratch)
{
    u64 key = bpf_get_current_pid_tgid();
    struct space *space = find32(TABLE(SPACES), scratch->stack.event.space);
    struct python_thread *state = find64(TABLE(PYTHON_THREADS), key);

    if (!state) {
        insert64(TABLE(PYTHON_THREADS), key, VALUE_OF(ZEROS));
        state = find64(TABLE(PYTHON_THREADS), key);
    }
    /* User space counts the loss, if the stack turns out to have an evaluator. */
    if (!state || !space)
        return NULL;
    state->python = space->python;
    state->seed = hash_mix(scratch->stack.event.space, key & ~0xffffffffULL);
    state->stack.event = scratch->stack.event;
    state->stack.count = 0;
    state->runs = 0;

    u64 thread_state = python_thread_state(
        &state->reader, &state->python, kernel_word(bpf_get_current_task() + TASK_THREAD_POINTER));

    return python_walk_begin(&state->walk, &state->reader, &state->python.layout, thread_state)
               ? state
               : NULL;
}

static inline void run_python_walk(void *context, struct python_thread *state,
                                   struct scratch *scratch)
{
    enum python_end end = PYTHON_GOES_ON;

    scratch->has_python = true;
#pragma nounroll
    for (int i = 0; i < PYTHON_FRAMES_PER_RUN && end == PYTHON_GOES_ON; i++)
        end = add_python_frame(state, scratch);
    if (end == PYTHON_GOES_ON && ++state->runs < PYTHON_RUNS)
        go_to_python_walker(context, TABLE(WALKER));
    /* A walk with a goal is of a mapping that an allocator makes for itself. */
    if (end == PYTHON_BROKEN && !scratch->goal)
        lose(LOSS_PYTHON);
    state->stack.end = end == PYTHON_GOES_ON ? PYTHON_TOO_DEEP : end;
    scratch->hash = hash_mix(scratch->hash, state->stack.end);
}

/* TABLE_WALKER stands for the table of whichever program has called this one. */
int walk_python(void *context)
{
    struct thread *thread = known_thread();

    if (!thread)
        return 0;

    struct scratch *scratch = &thread->scratch;
    struct python_thread *state = scratch->has_python
                                      ? find64(TABLE(PYTHON_THREADS), bpf_get_current_pid_tgid())
                                      : begin_python_walk(scratch);

    if (state)
        run_python_walk(context, state, scratch);
    go_to_walker(context, TABLE(WALKER));
    scratch->resuming = false;
    lose(LOSS_INSERTS);
    return 0;
}
