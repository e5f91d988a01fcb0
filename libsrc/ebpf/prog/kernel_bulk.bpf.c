/*
 * The kernel's bulk functions, which take or free a whole array at once and have no tracepoints.
 * The entry of an allocation notes the stack, and its exit counts what the array holds by then.
 *
 * Each program goes on with a long job by a tail call to itself.
 */

#define SLOTS_PER_RUN (BULK_SLOTS / 32)

/* What a call asks for. */
struct bulk_request {
    u64 key; /* into TABLE_BATCHES */
    enum area area;
    u32 kind;
    u64 array, slots;
    u64 requested, bytes, detail; /* of each block */
};

#define bulk_loss(kind) ((kind) == KIND_PAGE ? LOSS_BULK_PAGES : LOSS_BULK_SLAB)

/* The page allocator fills only these, where the slab allocator fills all. */
static inline void find_empty_slots(struct bulk_call *call)
{
#pragma nounroll
    for (u32 i = 0; ONCE(call->array) && i < BULK_SLOTS && i < ONCE(call->slots); i++) {
        /* The address of a struct page has its top bit set. No branch, for the verifier's sake. */
        u64 empty = ~kernel_word(call->array + 8 * i) >> 63;

        call->empty[i / 64] |= empty << i % 64;
    }
}

static inline struct bulk_call *note_bulk_call(void *context, struct bulk_request *request,
                                               struct thread *thread, struct scratch *scratch)
{
    u64 key = request->key;

    bpf_map_update_elem(TABLE(BATCHES), &key, VALUE_OF(ZEROS), BPF_ANY);

    struct bulk_call *call = find64(TABLE(BATCHES), key);

    if (!call) {
        lose(bulk_loss(request->kind));
        return NULL;
    }
    call->array = request->array;
    call->slots = request->slots;
    call->requested = request->requested;
    call->bytes = scratch->size = request->bytes;
    scratch->stack.call_site = 0;
    begin_stack(scratch, thread ? thread->space : 0, request->kind, request->detail);
    read_kernel_stack(context, scratch, request->area);
    if (request->kind == KIND_PAGE)
        find_empty_slots(call);
    return call;
}

static inline void enter_bulk_call(void *context, struct bulk_request *request)
{
    struct thread *thread;
    struct scratch *scratch;
    struct bulk_call *call = find64(TABLE(BATCHES), request->key);
    bool exact_size = false;

    if (!call || !call->walking) {
        /* The kernel has skipped the exit of an earlier call. */
        if (call)
            remove64(TABLE(BATCHES), request->key);
        if (!counting_allocations() || !size_wanted(request->bytes) ||
            !(scratch = find_scratch(request->area, &thread)) ||
            !(call = note_bulk_call(context, request, thread, scratch)))
            return;
#if HAS_TARGET
        begin_program_walk(scratch);
        call->walking = true;
        go_to_walker(context, TABLE(WALKER));
        call->walking = false;
        lose(LOSS_INSERTS);
#else
        call->stack = keep_stack(scratch, &exact_size);
#endif
    }
#if HAS_TARGET
    else if ((thread = known_thread())) {
        walk_frames(context, &thread->scratch, TABLE(WALKER), false);
        end_walk(&thread->scratch);
        call->walking = false;
        call->stack = keep_stack(&thread->scratch, &exact_size);
    }
#endif
    call->exact_size = exact_size;
}

static inline void count_next_slot(struct bulk_call *call, u32 kind, struct thread *thread,
                                   struct scratch *scratch)
{
    u64 slot = ONCE(call->next)++ % BULK_SLOTS;

    if (kind == KIND_PAGE && !(call->empty[slot / 64] >> slot % 64 & 1))
        return;
    scratch->address = kernel_word(call->array + 8 * slot);
    if (!scratch->address || !allocation_wanted(scratch->size))
        return;
    trace_call(thread, CALL_ALLOC_ENTERED, 0, scratch->size);
    trace_call(thread, CALL_ALLOC_EXITED, scratch->address, scratch->size);
    add_block(thread, scratch, kind, ONCE(call->stack), ONCE(call->exact_size));
}

static inline void count_bulk_call(void *context, struct bulk_call *call, u32 kind, enum area area)
{
    struct thread *thread = in_interrupt() ? NULL : known_thread();
    struct scratch *scratch = find32(TABLE(SCRATCH), area);

    if (!scratch)
        return;
    scratch->size = scratch->block.bytes = call->bytes;
    scratch->block.extra = call->bytes - call->requested;
    begin_stack(scratch, thread ? thread->space : 0, kind, 0);
#pragma nounroll
    for (int i = 0; i < SLOTS_PER_RUN && ONCE(call->next) < ONCE(call->slots); i++)
        count_next_slot(call, kind, thread, scratch);
    if (call->next < call->slots && call->next < BULK_SLOTS)
        go_to_walker(context, TABLE(WALKER));
    /* With no array, the pages went on a list. No caller in the kernel's own tree asks for that. */
    if (call->next < call->slots || (call->slots && !call->array))
        lose(bulk_loss(kind));
}

/*
 * The bulk page allocator serves vmalloc, page pools and file systems. If mm_page_alloc fires
 * during the call, it fell back on the ordinary allocator, or this kernel traces such pages after
 * all. That tracepoint removes the note, so that no page counts twice.
 */
#if KERNEL_KINDS & (1 << KIND_PAGE) && defined(BULK_PAGE_ARRAY)
/* As gfp_migratetype() does. */
#define gfp_migrate_type(gfp) ((gfp) >> 3 & 3)

int fentry_bulk_pages(void *context)
{
    u32 gfp = function_argument(context, 0);
    s32 wanted = function_argument(context, BULK_NR_PAGES);
    struct bulk_request request = {
        .key = execution_context(),
        .area = AREA_BULK_PAGES_ENTRY,
        .kind = KIND_PAGE,
        .array = function_argument(context, BULK_PAGE_ARRAY),
        .slots = wanted > 0 ? wanted : 0,
        .requested = PAGE_SIZE,
        .bytes = PAGE_SIZE,
        .detail = page_detail(gfp, gfp_migrate_type(gfp), 0),
    };

    enter_bulk_call(context, &request);
    return 0;
}

int fexit_bulk_pages(void *context)
{
    u64 key = execution_context();
    struct bulk_call *call = find64(TABLE(BATCHES), key);

    if (!call)
        return 0;
    if (!GLOBALS->first_page && kernel_word(call->array))
        find_first_page(kernel_word(call->array));
    count_bulk_call(context, call, KIND_PAGE, AREA_BULK_PAGES_EXIT);
    remove64(TABLE(BATCHES), key);
    return 0;
}
#endif

#if KERNEL_KINDS & (1 << KIND_SLAB) && defined(BULK_SLAB_RESULT_MASK)
/* kmem_cache_alloc_bulk(cache, gfp, count, array). Calls may nest, so the array is the key. */
int fentry_bulk_slab(void *context)
{
    u64 cache = function_argument(context, 0), array = function_argument(context, 3);
    struct bulk_request request = {
        .key = array,
        .area = AREA_BULK_SLAB_ENTRY,
        .kind = KIND_SLAB,
        .array = array,
        .slots = function_argument(context, 2),
        .requested = kernel_int(cache + CACHE_OBJECT_SIZE),
        .bytes = kernel_int(cache + CACHE_SIZE),
        .detail = cache,
    };

    enter_bulk_call(context, &request);
    return 0;
}

/* It takes all the objects or none, and returns their number or a bool. */
int fexit_bulk_slab(void *context)
{
    u64 key = function_argument(context, 3);
    struct bulk_call *call = find64(TABLE(BATCHES), key);

    if (!call)
        return 0;
    if (function_argument(context, 4) & BULK_SLAB_RESULT_MASK)
        count_bulk_call(context, call, KIND_SLAB, AREA_BULK_SLAB_EXIT);
    remove64(TABLE(BATCHES), key);
    return 0;
}

/* kmem_cache_free_bulk(cache, count, array), which kfree_bulk() calls with no cache. */
int fentry_bulk_free(void *context)
{
    u64 count = function_argument(context, 1), array = function_argument(context, 2);
    struct scratch *scratch = find32(TABLE(SCRATCH), AREA_BULK_FREE);

    if (!scratch)
        return 0;
        /* Between the runs of one call, `resuming` has the number of slots that are done. */
#pragma nounroll
    for (int i = 0; i < SLOTS_PER_RUN && ONCE(scratch->resuming) < count; i++)
        freed(KIND_SLAB, kernel_word(array + 8 * ONCE(scratch->resuming)++));
    if (scratch->resuming < count) {
        go_to_walker(context, TABLE(WALKER));
        lose(LOSS_BULK_SLAB);
    }
    scratch->resuming = 0;
    return 0;
}
#endif
