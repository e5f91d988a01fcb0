/* Fork, exec and exit. Each address space gets its number here, before it can allocate. */

static inline void forget_thread(u64 key)
{
    struct thread *thread = find64(TABLE(THREADS), key);

    if (!thread)
        return;
#if !IN_KERNEL
    restore_old_block(&thread->call);
#endif
    remove64(TABLE(THREADS), key);
}

#if HAS_TARGET
static inline struct space *current_space(u32 pid, u32 *number)
{
    u32 *traced = find32(TABLE(PROCESSES), pid);

    if (!traced)
        return NULL;
    *number = *traced;
    return find32(TABLE(SPACES), *number);
}

/* Gives the event's process a new space: a copy of `parent`, or else an empty one. */
static inline void open_space(struct space_event *event, struct space *parent)
{
    u64 used = atomic_fetch_add(GLOBALS->spaces_used, 1);
    u32 number = used + 1, pid = event->pid;
    struct space *space = used + 1 < MAX_SPACES ? find32(TABLE(SPACES), number) : NULL;

    event->event.type = EVENT_SPACE;
    event->event.space = number;
    event->event.time = bpf_ktime_get_ns();
    if (space) {
        space->version = parent ? parent->version : hash_mix(number, event->event.time);
        space->synced = parent ? parent->synced : 0;
        space->code = parent ? parent->code : number;
        space->has_sampler = parent && parent->has_sampler;
    }
    if (!space || bpf_ringbuf_output(TABLE(EVENTS), event, sizeof(*event), BPF_RB_FORCE_WAKEUP) ||
        bpf_map_update_elem(TABLE(PROCESSES), &pid, &number, BPF_ANY)) {
        bpf_map_delete_elem(TABLE(PROCESSES), &pid);
        lose(LOSS_PROCESSES);
    }
}

#if FOLLOW_CHILDREN
int tp_sched_process_fork(struct bpf_raw_tracepoint_args *context)
{
    u64 child = context->args[1];
    u32 number;
    struct space *parent = current_space(current_pid(), &number);

    if (parent && kernel_word(child + TASK_GROUP_LEADER) == child) {
        struct space_event event = {.pid = visible_tid(child)};

        open_space(&event, parent);
    }
    return 0;
}
#endif
#endif

int tp_sched_process_exec(struct bpf_raw_tracepoint_args *context)
{
    u64 key = bpf_get_current_pid_tgid();
    u32 old_tid = context->args[1];

    remove64(TABLE(THREADS), key >> 32 << 32 | old_tid);
#if HAS_TARGET
    struct space_event event = {.pid = current_pid(), .new_leader = old_tid != (u32)key};
    struct space *old = current_space(event.pid, &event.replaces);

    if (!old)
        return 0;
    if (!IN_KERNEL && counting_frees()) {
        old->emptied = GLOBALS->kinds[KIND_HEAP].peak + 1;
        atomic_add(GLOBALS->kinds[KIND_HEAP].live, -old->live);
    }
    open_space(&event, NULL);
#endif
    return 0;
}

int tp_sched_process_exit(void *context __attribute__((unused)))
{
    struct thread *thread = known_thread();

    /* It may have been renamed since its first allocation. */
    if (thread)
        name_thread(thread);
    forget_thread(bpf_get_current_pid_tgid());
#if HAS_TARGET
    u32 pid = current_pid();

    /* So that a process that is given the same pid is not traced. */
    if (find32(TABLE(PROCESSES), pid) &&
        kernel_int(kernel_word(bpf_get_current_task() + TASK_SIGNAL) + SIGNAL_LIVE) == 0)
        bpf_map_delete_elem(TABLE(PROCESSES), &pid);
#endif
    return 0;
}
