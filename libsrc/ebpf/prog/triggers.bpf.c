/* --at: the window changes phase when the target enters a function. */

static inline void pull_trigger(struct thread *thread, u64 trigger)
{
    struct globals *globals = GLOBALS;
    u64 phase = ONCE(globals->phase), next;

    if (phase == PHASE_ARMED && globals->trigger[PHASE_RECORDING] == trigger)
        next = PHASE_RECORDING;
    else if (phase == PHASE_RECORDING && globals->trigger[PHASE_SETTLED] == trigger)
        next = PHASE_SETTLED;
    else if (counting_frees() && globals->trigger[PHASE_CLOSED] == trigger)
        next = PHASE_CLOSED;
    else
        return;
    u64 now = bpf_ktime_get_ns();

    if (swap_if_equal(globals->phase, phase, next)) {
        globals->entered[next] = now;
        wake_reader(thread->space);
    }
}

#if IN_KERNEL
int on_probe(struct pt_regs *regs)
{
    union cookie cookie = {.bits = bpf_get_attach_cookie(regs)};
    struct thread *thread = current_thread();

    if (thread)
        pull_trigger(thread, cookie.trigger);
    return 0;
}
#endif
