/*
 * The kernel names each frame in a module when we first meet it. By the time of a report the module
 * may be gone, and its init code always is.
 */

/* The kernel itself may lie among the modules, and its names are then ignored. */
static inline void send_frame_name(u64 address)
{
    if (address < ARCH_LOWEST_MODULE || insert64(TABLE(NAMED), address, VALUE_OF(ZEROS)))
        return;
    struct name_event *event = bpf_ringbuf_reserve(TABLE(EVENTS), sizeof(*event), 0);

    if (!event) {
        remove64(TABLE(NAMED), address);
        return;
    }
    event->event.type = EVENT_NAME;
    event->address = address;
    event->text[0] = 0;
    bpf_snprintf(event->text, sizeof(event->text), VALUE_OF(FORMAT), &address, sizeof(address));
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

static inline void send_frame_names(struct scratch *scratch)
{
#pragma nounroll
    for (u32 i = 0; i < KERNEL_DEPTH && i < ONCE(scratch->stack.kernel_depth); i++)
        send_frame_name(scratch->frames[i]);
}
