/* The allocator call that a thread has entered and not yet left. */

/* A call this far below a pending one is on another stack, as a fibre's. */
#define MAX_NESTING_DISTANCE (256 << 10)

/* What the kernel puts in place of a return address while a return probe is pending. */
static inline u64 return_trampoline(void)
{
    u64 mm = kernel_word(bpf_get_current_task() + TASK_MM);

    return kernel_word(kernel_word(mm + MM_XOL_AREA) + XOL_VADDR);
}

/* An exception or a longjmp may have skipped the call's end, and its frame be another's by now. */
static inline bool frame_stands(struct call *call, struct pt_regs *regs)
{
    /* A link register may be saved anywhere in the frame, so only a walk can tell. */
    if (!CALL_PUSHES && regs_sp(regs) != call->sp)
        return true;
    u64 slot = regs_return_address(regs, call->sp);

    return (call->cookie.ends_at_exits && slot == call->return_address) ||
           slot == return_trampoline();
}

static inline bool inside_call(struct call *call, struct pt_regs *regs)
{
    if (!call->cookie.bits || call->sp - regs_sp(regs) > MAX_NESTING_DISTANCE)
        return false;
    if (regs_sp(regs) == call->sp && regs_pc(regs) == call->ip)
        return false;
    return frame_stands(call, regs);
}

/* Whether a walk has come to the pending call's frame, and found that it is another call's. */
static inline bool found_other_call(struct thread *thread)
{
    struct walk *walk = &thread->scratch.stack.walk;

    return !CALL_PUSHES && walk->sp == thread->scratch.goal &&
           walk->pc != thread->call.return_address && walk->pc != return_trampoline();
}

/* Undoes what a resize did at its entry. */
static inline void restore_old_block(struct call *call)
{
    if (call->old_key && insert64(TABLE(BLOCKS), call->old_key, &call->old))
        lose(LOSS_INSERTS);
    call->old_key = 0;
}

/* A free takes its block from a resize if it is part of it, or if a handler has jumped out. */
static inline u64 take_old_block(struct call *call, u64 key, struct block *block)
{
    if (call->old_key != key)
        return 0;
    *block = call->old;
    call->old_key = 0;
    return key;
}

/* A signal handler's calls are outermost ones, so the call that it has interrupted is put aside. */
static inline void put_aside_if_interrupted(struct thread *thread, struct pt_regs *regs)
{
    if (thread->handlers == thread->handlers_at_call || !thread->call.cookie.bits ||
        !frame_stands(&thread->call, regs))
        return;
    /* One that ends at its exits may have been left by an exception, and that is no loss. */
    if (thread->interrupted.cookie.bits && !thread->interrupted.cookie.ends_at_exits)
        lose(LOSS_UNREADABLE);
    restore_old_block(&thread->interrupted);
    thread->interrupted = thread->call;
    thread->handlers_at_interrupted = thread->handlers_at_call;
    thread->call.cookie.bits = thread->call.old_key = 0;
}

static inline void end_handler(void)
{
    struct thread *thread = known_thread();

    if (!thread || --thread->handlers != thread->handlers_at_interrupted ||
        !thread->interrupted.cookie.bits)
        return;
    restore_old_block(&thread->call);
    thread->call = thread->interrupted;
    thread->handlers_at_call = thread->handlers;
    thread->interrupted.cookie.bits = thread->interrupted.old_key = 0;
}
