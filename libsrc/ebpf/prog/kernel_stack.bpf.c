/*
 * The kernel's part of a stack. The kernel's own unwinder takes longer than all our other work, so
 * its answers are kept, each with witnesses: the words on the stack that looked like code, and
 * where they were. The return addresses are among those, and they decide the walk. So a stack of
 * the same size with the same witnesses has the same frames. The other witnesses are litter, and
 * each is dropped once the same frames are found in the same places without it.
 *
 * arm64's unwinder follows frame pointers, which is quick. It needs none of this.
 */

#define USUAL_DEPTH 40
/* At most so many frames lie below the tracepoint's arguments. The call site decides them. */
#define TRACING_FRAMES 4
#define LEARN_ONE_IN 4

#define witness(index, word) ((u64)(index) << 32 | (u32)(word))
#define witness_holds(copy, witness)                                                               \
    ((copy)->words[(witness) >> 32 & (MEMO_WORDS - 1)] == (u64)(s32)(witness))

static inline void unwind_kernel(void *context, struct scratch *scratch)
{
    /* The helper clears what it leaves unfilled, so ask for no more than most stacks need. */
    long size = bpf_get_stack(context, scratch->frames, 8 * USUAL_DEPTH, 0);

    if (size == 8 * USUAL_DEPTH)
        size = bpf_get_stack(context, scratch->frames, 8 * KERNEL_DEPTH, 0);
    scratch->stack.depth = size > 0 ? (u64)size / 8 : 0;
}

#ifdef ARCH_IS_KERNEL_CODE
/* From the tracepoint's arguments up. False if that is too much, or on an interrupt's stack. */
static inline bool copy_kernel_stack(void *context, struct kernel_copy *copy)
{
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());

    /* Through memory, which makes numbers of them. */
    ONCE(copy->words[0]) = (u64)regs;
    ONCE(copy->words[1]) = (u64)context;

    u64 top = ONCE(copy->words[0]), base = ONCE(copy->words[1]), size = top - base;

    opaque(size);
    if (size > sizeof(copy->words))
        return false;
    copy->count = size / 8;
    copy->key = hash_mix(hash_mix(copy->key, size), saved_syscall_number(top));
    return read_kernel(copy->words, size, (void *)base) == 0;
}

static inline bool recall_frames(struct memo *memo, struct kernel_copy *copy,
                                 struct scratch *scratch)
{
    u64 version = memo ? ONCE(memo->version) : 1;

    if (version & 1 || ONCE(memo->key) != copy->key)
        return false;
#pragma nounroll
    for (u32 i = 0; i < MEMO_WITNESSES && i < ONCE(memo->witness_count); i++) {
        u64 witness = ONCE(memo->witnesses[i]);

        if (!witness_holds(copy, witness))
            return false;
    }
    scratch->stack.depth = ONCE(memo->depth);
#pragma nounroll
    for (u32 i = 0; i < MEMO_DEPTH && i < ONCE(scratch->stack.depth); i++)
        scratch->frames[i] = ONCE(memo->frames[i]);
    return ONCE(memo->version) == version;
}

/*
 * False if there are too many, or if a frame is not among them, as under another tracer's return
 * probe. The counts are in memory, where the verifier does not follow each value that they take.
 */
static inline bool find_witnesses(struct kernel_copy *copy, struct scratch *scratch)
{
    copy->found = 0;
    copy->seen = TRACING_FRAMES;
#pragma nounroll
    for (u32 i = 0; i < MEMO_WORDS && i < ONCE(copy->count); i++) {
        u64 word = copy->words[i];

        if (!ARCH_IS_KERNEL_CODE(word))
            continue;
        copy->witnesses[ONCE(copy->found)++ % MEMO_WITNESSES] = witness(i, word);
        if (ONCE(copy->seen) < scratch->stack.depth &&
            word == scratch->frames[ONCE(copy->seen) % MEMO_DEPTH]) {
            ONCE(copy->seen)++;
            copy->layout = hash_mix(copy->layout, i);
        }
    }
    return copy->found <= MEMO_WITNESSES && copy->seen == scratch->stack.depth;
}

static inline struct memo *find_memo(struct kernel_copy *copy, u32 way)
{
    return find32(TABLE(MEMOS), copy->key >> (64 - MEMO_BITS) ^ way);
}

/* The one that has these frames in these places, or else either. */
static inline struct memo *choose_memo(struct kernel_copy *copy)
{
    u32 way = bpf_get_prandom_u32() & 1;
    struct memo *memo = find_memo(copy, way);

    return memo && ONCE(memo->layout) == copy->layout ? memo : find_memo(copy, !way);
}

static inline void learn_frames(struct kernel_copy *copy, struct scratch *scratch)
{
    if (scratch->stack.depth > MEMO_DEPTH || !find_witnesses(copy, scratch))
        return;
    struct memo *memo = choose_memo(copy);
    u64 version = memo ? ONCE(memo->version) & ~1ULL : 0;

    if (!memo || !swap_if_equal(memo->version, version, version + 1))
        return;
    /* Equal frames are not enough: a function that aligns the stack can shift all above it. */
    bool known = memo->layout == copy->layout;
    u64 *candidates = known ? memo->witnesses : copy->witnesses;

    copy->found = known ? memo->witness_count : copy->found;
    memo->witness_count = 0;
#pragma nounroll
    for (u32 i = 0; i < MEMO_WITNESSES && i < ONCE(copy->found); i++) {
        u64 witness = candidates[i];

        if (witness_holds(copy, witness))
            memo->witnesses[ONCE(memo->witness_count)++ % MEMO_WITNESSES] = witness;
    }
#pragma nounroll
    for (u32 i = 0; i < MEMO_DEPTH; i++)
        memo->frames[i] = scratch->frames[i];
    memo->key = copy->key;
    memo->layout = copy->layout;
    memo->depth = scratch->stack.depth;
    atomic_add(memo->version, 1);
}
#else
#define copy_kernel_stack(context, copy) false
#define recall_frames(memo, copy, scratch) false
#define learn_frames(copy, scratch) ((void)0)
#endif

static inline void read_kernel_stack(void *context, struct scratch *scratch, u32 area)
{
    struct kernel_copy *copy = find32(TABLE(COPIES), area);
    u64 hash = 0;

    if (!copy)
        return;
    copy->key = hash_mix(scratch->stack.call_site + area, scratch->stack.detail);

    bool copied = copy_kernel_stack(context, copy);
    bool recalled = copied && (recall_frames(find_memo(copy, 0), copy, scratch) ||
                               recall_frames(find_memo(copy, 1), copy, scratch));

    if (!recalled)
        unwind_kernel(context, scratch);
#pragma nounroll
    for (u32 i = 0; i < KERNEL_DEPTH && i < ONCE(scratch->stack.depth); i++)
        hash = hash_mix(hash, scratch->frames[i]);
    copy->layout = hash_mix(hash, copy->key);
    /* Not each time, or stacks that share a memo would pay for pushing each other out. */
    if (copied && !recalled && bpf_get_prandom_u32() % LEARN_ONE_IN == 0)
        learn_frames(copy, scratch);
    scratch->hash = hash_mix(scratch->hash, hash);
    scratch->stack.kernel_depth = scratch->stack.depth;
    if (!scratch->stack.depth)
        scratch->stack.end = END_STUCK;
}
