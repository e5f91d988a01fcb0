/*
 * Access to the maps. Each window has maps of its own, so the code names them by number, and the
 * loader puts their descriptors in.
 */

#define TABLE(name) ((void *)bpf_pseudo_fd(BPF_PSEUDO_MAP_FD, TABLE_##name))
#define VALUE_OF(name) ((void *)bpf_pseudo_fd(BPF_PSEUDO_MAP_VALUE, TABLE_##name))
#define GLOBALS ((struct globals *)VALUE_OF(GLOBALS))

#define ERROR_FULL (-7)    /* E2BIG */
#define ERROR_EXISTS (-17) /* EEXIST */

/* By number: libbcc swaps their names for an older helper's whenever it has not read kallsyms. */
#define READ_HELPER(name) ((long (*)(void *to, u32 size, const void *from))BPF_FUNC_##name)
#define read_user READ_HELPER(probe_read_user)
#define read_user_text READ_HELPER(probe_read_user_str)
#define read_kernel READ_HELPER(probe_read_kernel)
#define read_kernel_text READ_HELPER(probe_read_kernel_str)

/*
 * The verifier allows no arithmetic on a pointer that may be NULL, and newer versions of clang move
 * some above the check. After this branch, it knows on each path which of the two it has.
 */
static inline void *look_up(void *table, void *key)
{
    void *value = bpf_map_lookup_elem(table, key);

    if (value)
        __asm__ volatile("");
    return value;
}

static inline void *find32(void *table, u32 key)
{
    return look_up(table, &key);
}

static inline void *find64(void *table, u64 key)
{
    return look_up(table, &key);
}

static inline int insert64(void *table, u64 key, void *value)
{
    return bpf_map_update_elem(table, &key, value, BPF_NOEXIST);
}

static inline int remove64(void *table, u64 key)
{
    return bpf_map_delete_elem(table, &key);
}

/* Returns only if it fails. libbcc's own wrapper takes a descriptor, not a map. */
static inline void go_to_walker(void *context, void *walker)
{
    ((long (*)(void *, void *, u32))BPF_FUNC_tail_call)(context, walker, NATIVE_WALKER);
}

static inline void go_to_python_walker(void *context, void *walker)
{
    ((long (*)(void *, void *, u32))BPF_FUNC_tail_call)(context, walker, PYTHON_WALKER);
}

/* A number that has been freed, or else the next after those that `used` counts. */
static inline u64 take_number(void *free_numbers, uint64_t *used)
{
    u32 number;

    if (((long (*)(void *, void *))BPF_FUNC_map_pop_elem)(free_numbers, &number) == 0)
        return number;
    return atomic_add_fetch(*used, 1);
}

static inline void lose(enum loss loss)
{
    atomic_add(GLOBALS->losses[loss], 1);
}

static inline u64 kernel_word(u64 address)
{
    u64 word;

    read_kernel(&word, sizeof(word), (void *)address);
    return word;
}

static inline u32 kernel_int(u64 address)
{
    u32 value;

    read_kernel(&value, sizeof(value), (void *)address);
    return value;
}

/* 0 if it cannot be read. */
static inline u64 user_word(u64 address)
{
    u64 word;

    read_user(&word, sizeof(word), (void *)address);
    return word;
}

/* A wake-up costs more than an event, so the reader is left to its timer until the ring fills. */
static inline u64 wake_if_filling(void)
{
    return bpf_ringbuf_query(TABLE(EVENTS), BPF_RB_AVAIL_DATA) > RING_SIZE / 16
               ? BPF_RB_FORCE_WAKEUP
               : BPF_RB_NO_WAKEUP;
}

static inline void send(void *event, u64 size, u64 wake)
{
    if (bpf_ringbuf_output(TABLE(EVENTS), event, size, wake))
        lose(LOSS_EVENT_RING);
}

/* Carries nothing, so it may be dropped: a full ring has woken the reader already. */
static inline void wake_reader(u32 space)
{
    struct event event = {.type = EVENT_WAKE, .space = space};

    bpf_ringbuf_output(TABLE(EVENTS), &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
}

static inline bool counting_frees(void)
{
    u64 phase = ONCE(GLOBALS->phase);

    return phase == PHASE_RECORDING || phase == PHASE_SETTLED;
}

static inline bool counting_allocations(void)
{
    return ONCE(GLOBALS->phase) == PHASE_RECORDING;
}
