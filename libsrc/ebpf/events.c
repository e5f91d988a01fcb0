#include "ebpf/events.h"

#include <bpf/bpf.h>
#include <signal.h>
#include <unistd.h>

#include "account/mappings.h"
#include "source/interpreters.h"

enum {
    /* More than there can be threads in mid-copy: the rest have lost their stack to a full ring. */
    MAX_WAITING_COPIES = 4096,
    /* The blocks of ended spaces stay in the table until they fill this part of it. */
    PURGE_AT_ONE_IN = 16,
};

/* Stacks. */

static void drop_copy(struct event_reader *reader, uint64_t id)
{
    struct stack_reader *copy = (struct stack_reader *)*map_insert(&reader->copies, id, NULL);

    if (copy)
        vec_deinit(&copy->pieces);
    free(copy);
    map_remove(&reader->copies, id);
}

static void drop_copies(struct event_reader *reader)
{
    while (reader->copies.count)
        drop_copy(reader, map_next(&reader->copies, NULL)->key);
}

void events_deinit(struct event_reader *reader)
{
    drop_copies(reader);
    map_deinit(&reader->copies);

    piece_cache_deinit(&reader->pieces);
    python_events_deinit(&reader->python);
}

static struct stack_reader *find_copy(struct event_reader *reader, uint64_t id)
{
    uint64_t *entry = map_insert(&reader->copies, id, NULL);

    *entry = *entry ?: (uintptr_t)xcalloc(1, sizeof(struct stack_reader));
    return (struct stack_reader *)*entry;
}

static void take_piece(struct event_reader *reader, const struct piece_event *piece)
{
    if (reader->copies.count > MAX_WAITING_COPIES)
        drop_copies(reader);
    if (piece->event.type == EVENT_PIECE)
        piece_cache_put(&reader->pieces, piece);

    struct stack_reader *copy = find_copy(reader, piece->stack);

    vec_append(&copy->pieces, piece_cache_get(&reader->pieces, piece->address), 1);
}

struct moment {
    struct process_image *image;
    uint64_t time;
};

static bool find_rule(uint64_t place, uint64_t *rule, void *context)
{
    const struct moment *moment = context;
    const struct mapping *mapping = process_image_find(moment->image, place, moment->time);

    if (!mapping) {
        process_image_add_gap(moment->image, place);
        return false;
    }
    *rule = mapping->binary ? rules_find(binary_rules(mapping->binary), place - mapping->bias)
                            : RULE_NONE;
    return true;
}

/* Adds the frames that BPF left to us. */
static enum stack_end finish_walk(struct event_reader *reader, const struct stack_event *event,
                                  struct process_image *image, frame_list *frames,
                                  pointer_list *pointers)
{
    enum stack_end end = event->end;
    struct walk walk = event->walk;

    if (end == END_COPIED) {
        end = !image ? END_STUCK
                     : walk_copy(&walk, find_copy(reader, event->id),
                                 event->kernel_depth + reader->account->options->max_depth, frames,
                                 pointers, find_rule, &(struct moment){image, event->event.time});
        drop_copy(reader, event->id);
        reader->finished_copies++;
    }
    /* A kernel stack with no program above it is whole as it is. */
    return end == END_STUCK && event->kernel_depth && frames->count == event->kernel_depth
               ? END_WHOLE
               : end;
}

static void describe_kernel_block(struct event_reader *reader, const struct stack_event *event,
                                  struct kept_stack *stack)
{
    struct stack_store *store = &reader->account->stacks;

    if (event->kind == KIND_SLAB && event->detail) {
        AUTO_FREE char *cache =
            *event->cache ? xstrdup(event->cache) : kmalloc_cache_name(event->detail);

        stack->cache = stack_store_text(store, cache);
    } else if (event->kind == KIND_PAGE) {
        AUTO_FREE char *gfp = page_names_gfp(reader->page_names, page_gfp(event->detail));
        AUTO_FREE char *type =
            page_names_migrate_type(reader->page_names, page_migrate_type(event->detail));

        stack->gfp = stack_store_text(store, gfp);
        stack->migrate_type = stack_store_text(store, type);
        stack->order = page_order(event->detail);
    }
}

static void take_stack(struct event_reader *reader, const struct stack_event *event)
{
    struct account *account = reader->account;
    struct process_image *image =
        spaces_image(&account->spaces, event->event.space, event->event.time);
    struct kept_stack stack = {event->event.space, event->kind, .kernel_depth = event->kernel_depth,
                               .call_site = event->call_site};
    AUTO_VEC frame_list frames = {0};
    AUTO_VEC pointer_list pointers = {0};
    AUTO_FREE struct python_stack_event *python_event =
        python_events_claim(&reader->python, event->id);
    struct python_stack python = {0};

    /* Two threads may both have found it new. */
    if (map_find(&reader->account->stacks.by_id, event->id))
        return;
    vec_append(&frames, event + 1, event->depth);
    if (python_event)
        vec_append(&pointers, python_event_pointers(python_event), python_event->native_depth);
    stack.end = finish_walk(reader, event, image, &frames, &pointers);

    struct walked_stack walked = {frames.items, frames.count, image, event->event.time};

    if (python_event)
        python = python_events_place(&reader->python, python_event, &pointers,
                                     account->options->max_depth);
    else if (interpreters_are_read(account->options))
        /* As when the interpreter has run before we told BPF of it. */
        stack.lacks_python = python_calls_expected(&walked);
    describe_kernel_block(reader, event, &stack);
    *map_insert(&reader->account->stacks.by_id, event->id, NULL) =
        stack_store_add_mixed(&account->stacks, &stack, walked, &python);
}

uint32_t events_find_stack(struct event_reader *reader, uint64_t id, enum memory_kind kind)
{
    const uint64_t *index = map_find(&reader->account->stacks.by_id, id);
    struct kept_stack lost = {.kind = kind, .end = END_LOST};

    if (index)
        return *index;
    if (!(id & STACK_KEPT)) {
        lost.space = lost_stack_space(id);
        lost.kind = lost_stack_kind(id);
    }
    return stack_store_add(&reader->account->stacks, &lost, NULL, 0, NULL, 0);
}

static void take_name(struct event_reader *reader, const struct name_event *event)
{
    struct stack_store *store = &reader->account->stacks;
    AUTO_FREE char *text = xasprintf("%.*s", (int)sizeof(event->text), event->text);

    *map_insert(&store->kernel_names, event->address, NULL) = stack_store_text(store, text);
}

/* Calls. */

static void take_call(struct event_reader *reader, const struct call_event *event)
{
    struct traced_call call = {event->moment,
                               .tid = event->tid,
                               .cpu = event->cpu,
                               .time_ns = event->event.time,
                               .address = event->address,
                               .size = event->size};

    memcpy(call.comm, event->comm, sizeof(call.comm));
    notices_add_call(reader->coverage->notices, &call);
}

static void relay(struct event_reader *reader, struct relayed event)
{
    if (!reader->relayed)
        return;
    account_thread(reader->account, event.caller.slot)->name =
        reader->tables->names[event.caller.slot];
    vec_push(reader->relayed, event);
}

static void take_block(struct event_reader *reader, const struct block_event *event)
{
    struct caller caller = {event->event.time, event->event.space, event->cpu, event->slot};

    if (event->stack)
        relay(reader, (struct relayed){
                          RELAYED_ALLOC, caller, events_find_stack(reader, event->stack, KIND_HEAP),
                          event->address, event->size, .is_wrapped = event->is_wrapped});
    else
        relay(reader, (struct relayed){RELAYED_FREE, caller, .address = event->address,
                                       .freed = {event->born, event->is_temporary}});
}

static void take_mapping(struct event_reader *reader, const struct mapping_event *event)
{
    struct account *account = reader->account;
    struct caller caller = {event->event.time, event->event.space, event->cpu, event->slot};
    uint32_t stack =
        event->stack ? events_find_stack(reader, event->stack, KIND_MMAP) : NOT_COUNTED;
    const struct thread_name *name = &reader->tables->names[event->slot];
    struct call_event call = {event->event, CALL_FREE_ENTERED, name->tid, event->cpu,
                              .address = event->old_address};

    relay(reader,
          (struct relayed){RELAYED_MAPPING, caller, stack, event->address, event->size,
                           .unmapped = {event->old_address, event->old_size, event->entered}});
    /* BPF cannot tell whether a call concerns a mapping that we count, so -t's lines come from
     * here. */
    call.size =
        account_unmap(account, &caller, event->old_address, event->old_size, event->entered);
    account_map(account, &caller, event->address, event->size, stack);
    if (!account->options->trace_calls)
        return;
    memcpy(call.comm, name->comm, sizeof(call.comm));
    if (call.size)
        take_call(reader, &call);
    if (stack == NOT_COUNTED || stack_store_at(&account->stacks, stack)->is_internal)
        return;
    call.address = event->address;
    call.size = event->size;
    for (call.moment = CALL_ALLOC_ENTERED; call.moment <= CALL_ALLOC_EXITED; call.moment++)
        take_call(reader, &call);
}

/* Address spaces. */

struct purge {
    struct spaces *spaces;
    key_list keys;
};

static void collect_key(uint64_t key, const void *value, void *context)
{
    struct purge *purge = context;

    (void)value;
    if (spaces_at(purge->spaces, ARCH_SPACE_OF_KEY(key, purge->spaces->all.count))->ended)
        vec_push(&purge->keys, key);
}

void events_purge_blocks(struct event_reader *reader)
{
    struct purge purge = {&reader->account->spaces, {0}};

    if (TAKE_LEAVING(reader->dead_blocks, 0))
        tables_each(reader->tables, TABLE_BLOCKS, collect_key, &purge, &(struct error){""});
    tables_delete(reader->tables, TABLE_BLOCKS, &purge.keys);
    vec_deinit(&purge.keys);
}

static void end_space(struct event_reader *reader, uint32_t number, int wait_status, uint64_t time)
{
    struct account *account = reader->account;
    const struct space_share *share = &reader->tables->spaces[number].share;

    relay(reader,
          (struct relayed){RELAYED_END, {time, .space = number}, .wait_status = wait_status});
    account_end_space(account, number, wait_status, time);
    memcpy(spaces_at(&account->spaces, number)->share.ended, share->ended,
           (GAUGE_OF_KIND + KIND_HEAP + 1) * sizeof(*share->ended));
    reader->dead_blocks += share->blocks;
    /* Once the target has exited, they are the result. */
    if (!account->spaces.target_ended &&
        reader->dead_blocks > account->options->max_allocations / PURGE_AT_ONE_IN)
        events_purge_blocks(reader);
}

static void take_resident(struct event_reader *reader, const struct resident_event *event)
{
    struct account *account = reader->account;
    uint64_t opened = account->entered[PHASE_RECORDING], closed = account->entered[PHASE_CLOSED];
    int64_t page = getpagesize();
    struct proc_memory memory = {event->pages * page, event->private_pages * page,
                                 event->highest_pages * page};

    relay(reader, (struct relayed){RELAYED_MEMORY,
                                   {event->event.time, .space = event->event.space},
                                   .memory = memory});
    if (opened && event->event.time >= opened && (!closed || event->event.time < closed))
        spaces_note_memory(&account->spaces, event->event.space, &memory);
}

static void take_move(struct event_reader *reader, const struct moved_event *event)
{
    const struct process_image *image =
        spaces_image(&reader->account->spaces, event->event.space, event->event.time);

    proc_await_stop(event->tid);
    if (image)
        coverage_mend(reader->coverage, image, event->range);
    kill(event->tid, SIGCONT);
}

void events_take_new_spaces(struct event_reader *reader, const struct batch *batch)
{
    for (const struct event *event = NULL; (event = batch_next_event(batch, event));) {
        const struct space_event *space = (const struct space_event *)event;

        if (event->type != EVENT_SPACE)
            continue;
        spaces_open(&reader->account->spaces, event->space, space->pid,
                    space->replaces ? SPACE_EXECUTED : SPACE_FORKED, event->time);
        code_ranges_add(reader->ranges, event->space);
        coverage_note_space(reader->coverage, space);
    }
}

void events_take_rest(struct event_reader *reader, const struct batch *batch)
{
    for (const struct event *event = NULL; (event = batch_next_event(batch, event));) {
        const struct space_event *space = (const struct space_event *)event;

        if (event->type == EVENT_STACK)
            take_stack(reader, (const struct stack_event *)event);
        else if (event->type == EVENT_PIECE || event->type == EVENT_SAME_PIECE)
            take_piece(reader, (const struct piece_event *)event);
        else if (event->type == EVENT_PYTHON_STACK || event->type == EVENT_PYTHON_PART)
            python_events_take(&reader->python, reader->account, event);
        else if (event->type == EVENT_NAME)
            take_name(reader, (const struct name_event *)event);
        else if (event->type == EVENT_MAPPING)
            take_mapping(reader, (const struct mapping_event *)event);
        else if (event->type == EVENT_BLOCK)
            take_block(reader, (const struct block_event *)event);
        else if (event->type == EVENT_CALL)
            take_call(reader, (const struct call_event *)event);
        else if (event->type == EVENT_RESIDENT)
            take_resident(reader, (const struct resident_event *)event);
        else if (event->type == EVENT_MOVED)
            take_move(reader, (const struct moved_event *)event);
        else if (event->type == EVENT_EXIT)
            end_space(reader, event->space, ((const struct exit_event *)event)->wait_status,
                      event->time);
        /* BPF leaves the old space as it is if the window was not counting. */
        else if (event->type == EVENT_SPACE &&
                 reader->tables->spaces[space->replaces].share.ended[0])
            end_space(reader, space->replaces, -1, event->time);
    }
}
