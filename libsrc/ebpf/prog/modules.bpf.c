/*
 * The kernel names each frame in a module when we first meet it. By the time of a report the module
 * may be gone, and its init code always is. Another module may then get the same addresses, so each
 * frame is named again after any module has come or gone.
 */

#ifdef HAS_MODULES
int tp_module_load(void *context __attribute__((unused)))
{
    atomic_add(GLOBALS->module_changes, 1);
    return 0;
}

int tp_module_free(void *context __attribute__((unused)))
{
    atomic_add(GLOBALS->module_changes, 1);
    return 0;
}
#endif

/* Gives a hash of the name. The verifier goes through this once for each frame, so it is short. */
static inline u64 write_frame_name(struct name_event *event, u64 address)
{
    u64 hash = 0;

    event->event.type = EVENT_NAME;
    event->address = address;
    read_kernel(event->text, sizeof(event->text), VALUE_OF(ZEROS));
    bpf_snprintf(event->text, sizeof(event->text), VALUE_OF(FORMAT), &address, sizeof(address));
#pragma unroll
    for (u32 i = 0; i < sizeof(event->text) / 8; i++) {
        hash = hash * 0x5bd1e995 + ((u64 *)event->text)[i];
        opaque(hash);
    }
    return hash;
}

/* The event is reserved first, so that it precedes any stack of another CPU's that has the name. */
static inline void send_frame_name(u64 address)
{
    struct named_frame named = {.module_changes = ONCE(GLOBALS->module_changes)};
    struct name_event *event = bpf_ringbuf_reserve(TABLE(EVENTS), sizeof(*event), 0);

    if (!event) {
        /* The stack may go to the address's last owner. */
        if (named.module_changes)
            lose(LOSS_EVENT_RING);
        return;
    }
    named.first = named.latest = write_frame_name(event, address);

    struct named_frame *known = find64(TABLE(NAMED), address);

    if (known)
        named.first = known->first;
    if (bpf_map_update_elem(TABLE(NAMED), &address, &named, BPF_ANY))
        bpf_ringbuf_discard(event, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

/* The kernel itself may lie among the modules, and its names are then ignored. */
static inline void check_frame_name(struct scratch *scratch, u64 address)
{
    if (address < ARCH_LOWEST_MODULE)
        return;

    struct named_frame *known = find64(TABLE(NAMED), address);

    if (!known || known->module_changes != ONCE(GLOBALS->module_changes)) {
        send_frame_name(address);
        known = find64(TABLE(NAMED), address);
    }
    if (known)
        ONCE(scratch->renamed) += known->first ^ known->latest;
}

/* If a frame has another name than its address had at first, the stack gets another hash. */
static inline void send_frame_names(struct scratch *scratch)
{
    ONCE(scratch->renamed) = 0;
#pragma nounroll
    for (u32 i = 0; i < KERNEL_DEPTH && i < ONCE(scratch->stack.kernel_depth); i++)
        check_frame_name(scratch, scratch->frames[i]);
    /* A copy has gone out under its id, which is unique anyway. */
    if (ONCE(scratch->stack.end) != END_COPIED)
        scratch->hash += ONCE(scratch->renamed);
}
