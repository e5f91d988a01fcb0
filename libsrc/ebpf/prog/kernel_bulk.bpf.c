/*
 * The bulk page allocator, which serves vmalloc, page pools and file systems. It fills the empty
 * slots of its caller's array, and has no tracepoint. So its entry notes the stack and the empty
 * slots, and its exit counts what they hold by then.
 *
 * If mm_page_alloc fires in between, the call fell back on the ordinary allocator, or this kernel
 * traces such pages after all. That tracepoint removes the note, so that no page counts twice.
 *
 * Each of the two programs goes on with a long job by a tail call to itself.
 */

#ifdef BULK_PAGE_ARRAY
#define PAGES_PER_RUN (BULK_SLOTS / 32)
/* As gfp_migratetype() does. */
#define gfp_migrate_type(gfp) ((gfp) >> 3 & 3)

static inline void find_empty_slots(void *context, struct bulk_call *call)
{
    u64 array = function_argument(context, BULK_PAGE_ARRAY);
    s32 wanted = function_argument(context, BULK_NR_PAGES);

    call->array = array;
    call->slots = wanted > 0 ? wanted : 0;
#pragma nounroll
    for (u32 i = 0; array && i < BULK_SLOTS && i < ONCE(call->slots); i++) {
        /* The address of a struct page has its top bit set. No branch, for the verifier's sake. */
        u64 empty = ~kernel_word(array + 8 * i) >> 63;

        call->empty[i / 64] |= empty << i % 64;
    }
}

static inline struct bulk_call *note_bulk_call(void *context, struct thread *thread,
                                               struct scratch *scratch)
{
    u64 key = execution_context();
    u32 gfp = function_argument(context, 0);

    bpf_map_update_elem(TABLE(BATCHES), &key, VALUE_OF(ZEROS), BPF_ANY);

    struct bulk_call *call = find64(TABLE(BATCHES), key);

    if (!call) {
        lose(LOSS_BULK_PAGES);
        return NULL;
    }
    scratch->size = PAGE_SIZE;
    scratch->stack.call_site = 0;
    begin_stack(scratch, thread ? thread->space : 0, KIND_PAGE,
                page_detail(gfp, gfp_migrate_type(gfp), 0));
    read_kernel_stack(context, scratch, AREA_BULK_ENTRY);
    find_empty_slots(context, call);
    return call;
}

int fentry_bulk_pages(void *context)
{
    struct thread *thread;
    struct scratch *scratch;
    struct bulk_call *call = find64(TABLE(BATCHES), execution_context());
    bool exact_size = false;

    if (!call || !call->walking) {
        if (!counting_allocations() || !size_wanted(PAGE_SIZE) ||
            !(scratch = find_scratch(AREA_BULK_ENTRY, &thread)) ||
            !(call = note_bulk_call(context, thread, scratch)))
            return 0;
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
    return 0;
}

static inline void count_next_slot(struct bulk_call *call, struct thread *thread,
                                   struct scratch *scratch)
{
    u64 slot = ONCE(call->next)++ % BULK_SLOTS;

    if (!(call->empty[slot / 64] >> slot % 64 & 1))
        return;
    scratch->address = kernel_word(call->array + 8 * slot);
    if (!scratch->address || !allocation_wanted(PAGE_SIZE))
        return;
    trace_call(thread, CALL_ALLOC_ENTERED, 0, PAGE_SIZE);
    trace_call(thread, CALL_ALLOC_EXITED, scratch->address, PAGE_SIZE);
    add_block(thread, scratch, KIND_PAGE, ONCE(call->stack), ONCE(call->exact_size));
}

int fexit_bulk_pages(void *context)
{
    u64 key = execution_context();
    struct bulk_call *call = find64(TABLE(BATCHES), key);

    if (!call)
        return 0;
    struct thread *thread = in_interrupt() ? NULL : known_thread();
    struct scratch *scratch = find32(TABLE(SCRATCH), AREA_BULK_EXIT);

    if (!scratch)
        return 0;
    if (!GLOBALS->first_page && kernel_word(call->array))
        find_first_page(kernel_word(call->array));
    scratch->size = scratch->block.bytes = PAGE_SIZE;
    scratch->block.extra = 0;
    begin_stack(scratch, thread ? thread->space : 0, KIND_PAGE, 0);
#pragma nounroll
    for (int i = 0; i < PAGES_PER_RUN && ONCE(call->next) < ONCE(call->slots); i++)
        count_next_slot(call, thread, scratch);
    if (call->next < call->slots && call->next < BULK_SLOTS)
        go_to_walker(context, TABLE(WALKER));
    /* With no array, the pages went on a list. No caller in the kernel's own tree asks for that. */
    if (call->next < call->slots || (call->slots && !call->array))
        lose(LOSS_BULK_PAGES);
    remove64(TABLE(BATCHES), key);
    return 0;
}
#endif
