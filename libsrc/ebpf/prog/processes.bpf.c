/* Fork, exec and exit. Each address space gets its number here, before it can allocate. */

#define BINPRM_ENFORCE_NONDUMP 1

static inline void forget_thread(u64 key)
{
    struct thread *thread = find64(TABLE(THREADS), key);

    if (!thread)
        return;
#if !IN_KERNEL
    restore_old_block(&thread->call);
    restore_old_block(&thread->interrupted);
    remove64(TABLE(PYTHON_THREADS), key);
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
    u64 used = take_number(TABLE(FREE_SPACES), &GLOBALS->spaces_used);
    u32 number = used, pid = event->pid;
    struct space *space = used < MAX_SPACES ? find32(TABLE(SPACES), number) : NULL;

    event->event.type = EVENT_SPACE;
    event->event.space = number;
    event->event.time = bpf_ktime_get_ns();
    if (space) {
        space->version = parent ? parent->version : hash_mix(number, event->event.time);
        space->synced = parent ? parent->synced : 0;
        space->code = parent ? parent->code : number;
        space->runs_python = parent && parent->runs_python;
    }
    if (space && parent) {
        space->knows_probes = parent->knows_probes;
        space->loader = parent->loader;
        space->python = parent->python;
        __builtin_memcpy(space->probed, parent->probed, sizeof(space->probed));
    }
    if (!space || bpf_ringbuf_output(TABLE(EVENTS), event, sizeof(*event), BPF_RB_FORCE_WAKEUP) ||
        bpf_map_update_elem(TABLE(PROCESSES), &pid, &number, BPF_ANY)) {
        bpf_map_delete_elem(TABLE(PROCESSES), &pid);
        lose(LOSS_PROCESSES);
    }
}

static inline void close_space(struct space *space)
{
    if (!IN_KERNEL && counting_frees())
        end_share(GLOBALS->gauges, &space->share);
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
    remove64(TABLE(PYTHON_THREADS), key >> 32 << 32 | old_tid);
#if HAS_TARGET
    struct space_event event = {.pid = current_pid(), .new_leader = old_tid != (u32)key};
    struct space *old = current_space(event.pid, &event.replaces);

    if (!old)
        return 0;
    event.lost_events = kernel_int(context->args[2] + BINPRM_SECURE) & BINPRM_SECURE_MASK ||
                        kernel_int(context->args[2] + BINPRM_FLAGS) & BINPRM_ENFORCE_NONDUMP;
    close_space(old);
    open_space(&event, NULL);
#endif
    return 0;
}

int tp_sched_process_exit(void *context __attribute__((unused)))
{
    struct thread *thread = known_thread();

    /* It may have been renamed since its first allocation. */
    if (thread) {
        struct thread_name *name = find32(TABLE(NAMES), thread->slot);

        name_thread(thread);
        if (name)
            name->has_exited = true;
        atomic_add(GLOBALS->exited_threads, 1);
    }
    forget_thread(bpf_get_current_pid_tgid());
#if HAS_TARGET
    u32 pid = current_pid();
    struct exit_event event = {.event.type = EVENT_EXIT};
    struct space *space = current_space(pid, &event.event.space);
    u64 signal = kernel_word(bpf_get_current_task() + TASK_SIGNAL);

    /* Of the threads that find no other alive, one removes the pid, which may be given out again.
     */
    if (!space || kernel_int(signal + SIGNAL_LIVE) || bpf_map_delete_elem(TABLE(PROCESSES), &pid))
        return 0;
    event.event.time = bpf_ktime_get_ns();
    event.wait_status = kernel_int(signal + SIGNAL_EXIT_CODE);
    close_space(space);
    if (counting_frees())
        send(&event, sizeof(event), wake_if_filling());
#endif
    return 0;
}
