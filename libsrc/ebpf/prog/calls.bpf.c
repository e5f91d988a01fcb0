/* A process's allocator calls. Only a thread's outermost call counts. */

/* Gives the key of the block that it took, or 0. */
static inline u64 take_user_block(struct thread *thread, union cookie cookie, u64 address,
                                  struct block *block)
{
    u64 key = block_key(address & ARCH_POINTER_MASK, thread->space);

    if (!address)
        return 0;
    if (HAS_POOLS && cookie.pool && take_block(key ^ POOL_TAG, block, true))
        return key ^ POOL_TAG;
    if (!take_block(key, block, HAS_POOLS && cookie.pool))
        return 0;
    return key;
}

#define argument(thread, number) ((thread)->arguments[(number)&7])

static inline u64 take_freed_block(struct thread *thread, union cookie cookie, struct block *block)
{
    u64 address = argument(thread, cookie.pointer);
    u64 taken = take_user_block(thread, cookie, address, block);

    if (taken || cookie.pool)
        return taken;

    u64 key = block_key(address & ARCH_POINTER_MASK, thread->space);

    return take_old_block(&thread->call, key, block)
               ?: take_old_block(&thread->interrupted, key, block);
}

static inline u64 requested_size(struct thread *thread, union cookie cookie)
{
    u64 size = argument(thread, cookie.size), count = argument(thread, cookie.count);
    u64 product = size * count;

    /* Or the optimiser would use an overflow check that BPF does not have. */
    opaque(product);
    return (size | count) >> 32 && count && product / count != size ? ~0ULL : product;
}

/* A fibre may be suspended in a pool's function, and go on after other calls or on another thread.
 */
static inline void share_pool_call(struct thread *thread)
{
    u64 key = block_key(thread->call.sp, thread->space);

    thread->call.entered = bpf_ktime_get_ns();
    if (bpf_map_update_elem(TABLE(POOL_CALLS), &key, &thread->call, BPF_ANY))
        lose(LOSS_THREADS);
}

/* Makes the call that this `ret` ends the thread's pending one, if it is such a call. */
static inline void resume_pool_call(struct thread *thread, struct pt_regs *regs)
{
    u64 key = block_key(regs_sp(regs), thread->space);
    struct call *call = find64(TABLE(POOL_CALLS), key);

    if (call && regs_return_address(regs, call->sp) == call->return_address &&
        (!thread->call.cookie.bits || thread->call.entered != call->entered)) {
        restore_old_block(&thread->call);
        thread->call = *call;
    }
    /* Another thread has ended the call that this one entered. */
    if (!call && thread->call.cookie.pool && thread->call.sp == regs_sp(regs))
        thread->call.cookie.bits = 0;
    remove64(TABLE(POOL_CALLS), key);
}

/* Only now, since the call may end on any thread. A younger block is another caller's. */
static inline void take_resized_pool_block(struct thread *thread)
{
    struct call *call = &thread->call;

    if (call->cookie.role < PROBE_RESIZE || call->old_key)
        return;
    call->old_key = take_user_block(thread, call->cookie, call->pointer, &call->old);
    if (call->old.born > call->entered)
        restore_old_block(call);
}

static inline void enter_call(struct thread *thread, union cookie cookie, struct pt_regs *regs)
{
    struct call *call = &thread->call;

    restore_old_block(call);
    thread->handlers_at_call = thread->handlers;
    call->cookie = cookie;
    call->ip = regs_pc(regs);
    call->sp = regs_sp(regs);
    if (cookie.ends_at_exits || !CALL_PUSHES)
        call->return_address = regs_return_address(regs, call->sp);
    call->size = requested_size(thread, cookie);
    call->pointer = argument(thread, cookie.pointer);
    if (cookie.role == PROBE_RESIZE_IN_PLACE)
        call->extra = argument(thread, 3);
    if (HAS_POOLS && cookie.pool)
        share_pool_call(thread);
    else if (cookie.role >= PROBE_RESIZE)
        /* Now, because another thread may be given the address before this call returns. */
        call->old_key = take_user_block(thread, cookie, call->pointer, &call->old);
    if (size_wanted(call->size))
        trace_call(thread, CALL_ALLOC_ENTERED, 0, call->size);
}

/* Whether this return probe or `ret` ends the pending call. */
static inline bool ends_call(struct call *call, u32 role, struct pt_regs *regs)
{
    if (!call->cookie.bits)
        return false;
    if (role == PROBE_RETURN)
        return regs_sp(regs) == call->sp + CALL_PUSHES &&
               (!call->cookie.ends_at_exits || regs_pc(regs) == call->return_address);
    return call->cookie.ends_at_exits && regs_sp(regs) == call->sp &&
           regs_return_address(regs, call->sp) == call->return_address;
}

/* Sets the call's size. False if the string cannot be read, or is longer than 16 MiB. */
static inline bool measure_string(struct call *call, u64 address)
{
    call->size = 1;
#pragma nounroll
    for (int i = 0; i < (16 << 20) / SINK_SIZE; i++) {
        long size =
            read_user_text(VALUE_OF(SINK), SINK_SIZE, (void *)(address + ONCE(call->size) - 1));

        if (size <= 0)
            break;
        ONCE(call->size) += size - 1;
        if (size < SINK_SIZE)
            return true;
    }
    lose(LOSS_UNREADABLE);
    return false;
}

/* The block that the call has made, or 0. `frees_old` says what became of a resized one. */
static inline u64 call_result(struct call *call, u64 result, bool *frees_old)
{
    u32 role = call->cookie.role;

    if (role == PROBE_ALLOC_INDIRECT) {
        if ((u32)result)
            return 0;
        if (read_user(&result, sizeof(result), (void *)call->pointer))
            lose(LOSS_UNREADABLE);
    } else if (role == PROBE_RESIZE_IN_PLACE) {
        u64 size = size_after_xallocx(result, call->size, call->extra);

        result = size ? call->pointer : 0;
        call->size = size ?: call->size;
    } else if (role == PROBE_ALLOC_STRING) {
        if (!result || result == call->pointer || !measure_string(call, result))
            return 0;
    }
    *frees_old = result || !call->size || role == PROBE_RESIZE_OR_FREE;
    return result;
}

/* Whether the scratch now holds an allocation that wants a stack. */
static inline bool prepare_block(struct thread *thread, u64 address, u64 size)
{
    struct scratch *scratch = &thread->scratch;

    if (!address)
        return false;
    thread->last_key = 0;
    scratch->address = address & ARCH_POINTER_MASK;
    scratch->size = size;
    return allocation_wanted(size) && weigh_block(&scratch->block, size);
}

/* The loader is about to change the code, or has just done so. */
static inline void outdate_code(struct thread *thread)
{
    struct space *space = find32(TABLE(SPACES), thread->space);

    if (space)
        space->version = hash_mix(space->version, bpf_ktime_get_ns());
    wake_reader(thread->space);
}

/* What one hit comes to. Acting on it in one place keeps the program small. */
struct outcome {
    u64 freed_key;
    struct block freed;
    u64 address, size;
    struct walk from;
};

static inline void end_call(struct thread *thread, union cookie cookie, struct pt_regs *regs,
                            struct outcome *outcome)
{
    struct call *call = &thread->call;
    u64 result = regs_result(regs);
    bool frees_old = false;

    /* Or one instruction would read either place, which the verifier refuses. */
    opaque(result);
    /* At a tail jump to memset or its like, the result is still an argument. */
    if (cookie.pointer)
        result = argument(thread, cookie.pointer);
    outcome->from.interrupted = 0;
    outcome->from.sp = call->sp + CALL_PUSHES;
    if (cookie.role == PROBE_EXIT)
        outcome->from.pc = call->return_address;
    outcome->address = call_result(call, result, &frees_old);
    outcome->size = call->size;
    thread->scratch.block.pool = HAS_POOLS && call->cookie.pool;
    if (RELAYS)
        thread->scratch.wrapped = call->cookie.wrapped;
    if (HAS_POOLS && call->cookie.pool && frees_old)
        take_resized_pool_block(thread);
    if (frees_old && call->old_key) {
        outcome->freed_key = call->old_key;
        outcome->freed = call->old;
        call->old_key = 0;
    }
    restore_old_block(call);
    call->cookie.bits = 0;
}

static inline bool act_on(struct outcome *outcome, struct thread *thread)
{
    struct scratch *scratch = &thread->scratch;

    if (outcome->freed_key) {
        trace_call(thread, CALL_FREE_ENTERED,
                   block_key(outcome->freed_key & ~POOL_TAG, thread->space), outcome->freed.bytes);
        release_block(thread, thread->space, KIND_HEAP, outcome->freed_key, &outcome->freed);
    }
    if (!prepare_block(thread, outcome->address, outcome->size))
        return false;
    trace_call(thread, CALL_ALLOC_EXITED, scratch->address, scratch->size);

    begin_stack(scratch, thread->space, KIND_HEAP, 0);
    begin_walk(scratch, &outcome->from);
    return true;
}

/*
 * An inner call counts for nothing. But a function that can throw may be long gone, with its return
 * address still lying in some unwritten buffer, and only a walk can tell. True if one is to be
 * made.
 */
static inline bool take_inner_call(struct thread *thread, union cookie cookie, struct pt_regs *regs)
{
    struct call *call = &thread->call;
    struct walk from = walk_from(regs);

    /* A wrapper may be resizing a block that it did not make. */
    if (HAS_POOLS && cookie.role == PROBE_RESIZE && !call->old_key)
        call->old_key =
            take_user_block(thread, cookie, argument(thread, cookie.pointer), &call->old);
    if ((CALL_PUSHES && !call->cookie.ends_at_exits) || regs_sp(regs) == call->sp)
        return false;
    begin_stack(&thread->scratch, thread->space, KIND_HEAP, 0);
    begin_walk(&thread->scratch, &from);
    thread->scratch.goal = call->sp + CALL_PUSHES;
    return true;
}

/* If the walk has stepped over the pending call's frame, this hit is taken again without it. */
static inline void conclude_check(struct thread *thread, struct pt_regs *regs)
{
    if (thread->scratch.stack.walk.sp <= thread->scratch.goal && !found_other_call(thread))
        return;
    thread->call.cookie.bits = 0;
    go_to_walker(regs, TABLE(PROBE_WALKER));
    lose(LOSS_INSERTS);
}

/* True if there is a walk to make. */
static inline bool take_hit(struct thread *thread, struct pt_regs *regs)
{
    union cookie cookie = {.bits = bpf_get_attach_cookie(regs)};
    struct outcome outcome = {.from = walk_from(regs)};
    u32 role = cookie.role;

    if (role == PROBE_LOADER)
        outdate_code(thread);
    if (role == PROBE_TRIGGER)
        pull_trigger(thread, cookie.trigger);
    if (role >= PROBE_LOADER || !counting_frees())
        return false;

    thread->arguments[0] = 1; /* an absent count */
    load_call_arguments(thread->arguments, regs);
    if (role == PROBE_FREE) {
        outcome.freed_key = take_freed_block(thread, cookie, &outcome.freed);
    } else if (role >= PROBE_RETURN) {
        if (HAS_POOLS && role == PROBE_EXIT)
            resume_pool_call(thread, regs);
        if (!ends_call(&thread->call, role, regs))
            return false;
        end_call(thread, cookie, regs, &outcome);
    } else {
        put_aside_if_interrupted(thread, regs);
        if (inside_call(&thread->call, regs))
            return take_inner_call(thread, cookie, regs);
        enter_call(thread, cookie, regs);
        return false;
    }
    return act_on(&outcome, thread);
}

int on_probe(struct pt_regs *regs)
{
    struct thread *thread = current_thread();

    if (!thread || !(thread->scratch.resuming || take_hit(thread, regs)))
        return 0;
    if (!thread->scratch.resuming && !ONCE(thread->scratch.goal))
        walk_python_first(regs, &thread->scratch, TABLE(PROBE_WALKER));
    thread->scratch.resuming = false;
    walk_frames(regs, &thread->scratch, TABLE(PROBE_WALKER), false);
    if (ONCE(thread->scratch.goal))
        conclude_check(thread, regs);
    else
        record_walk(thread, false);
    return 0;
}
