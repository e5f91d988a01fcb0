#include "capture/snapshot.h"

#include <sys/param.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/units.h"
#include "capture/stack_export.h"

struct raw_sample {
    uint64_t key, stack, size;
    struct holding holding;
    struct sum freed[LIFETIMES];
};

struct snapshot {
    struct window *window;
    const struct snapshot_request *request;
    struct profile *profile;
    struct stack_export export;
    struct globals globals; /* as they were when we began */
    uint64_t end;
    VEC(struct raw_sample) raw;
    struct map by_content, by_key; /* the index of a sample */
    VEC(uint32_t) mapping_samples;
    uint64_t losses[ALL_LOSSES];
};

static struct metrics measure(const struct snapshot *snapshot, const struct holding *holding,
                              const struct sum *freed, size_t freed_count, uint32_t kind,
                              uint32_t space)
{
    int64_t peak = snapshot->globals.kinds[kind].peak;
    int64_t emptied = kind == KIND_HEAP ? snapshot->window->tables.spaces[space].emptied : 0;
    struct sum at_peak = holding->epoch >= peak && peak ? holding->saved : holding->live;
    struct metrics metrics = {
        .live = {MAX(holding->live.bytes, 0), MAX(holding->live.count, 0)},
        .peak = {MAX(at_peak.bytes, 0), MAX(at_peak.count, 0)},
        .alloc = {holding->live.bytes, holding->live.count},
        .temporary = holding->temporary,
        .pingpong = holding->pingpong,
    };

    for (size_t i = 0; i < freed_count; i++)
        amount_add(&metrics.alloc, (struct amount){freed[i].bytes, freed[i].count});
    metrics.requested = metrics.alloc.bytes - holding->slack;
    /* exec took the space's bytes off the total, and left the rest to us. */
    if (emptied)
        metrics.live = (struct amount){0};
    if (emptied && peak >= emptied)
        metrics.peak = (struct amount){0};
    return metrics;
}

static uint32_t stored_stack(struct snapshot *snapshot, uint64_t id)
{
    return stack_store_index(&snapshot->window->stacks, id, profile_first_kind(snapshot->profile));
}

/* Stacks that were copied have many ids, so their samples are merged here. */
static uint32_t add_sample(struct snapshot *snapshot, uint32_t stored, uint64_t size,
                           const struct holding *holding, const struct sum *freed)
{
    const struct kept_stack *stack = stack_store_at(&snapshot->window->stacks, stored);
    struct profile *profile = snapshot->profile;
    struct metrics metrics =
        measure(snapshot, holding, freed, LIFETIMES, stack->kind, stack->space);
    bool added;
    uint64_t *index =
        map_insert(&snapshot->by_content, hash_mix(hash_mix(1, stored), size), &added);

    if (added) {
        uint64_t bits = size & ~SIZE_RANGE, top = bits < 63 ? 1ULL << bits : INT64_MAX;

        *index = profile->samples.count;
        vec_push(&profile->samples, (struct profile_sample){
                                        .stack = stack_export_stack(&snapshot->export, stored),
                                        .min_size = !(size & SIZE_RANGE) ? size
                                                    : bits               ? top / 2 + 1
                                                                         : 0,
                                        .max_size = size & SIZE_RANGE ? top : size,
                                    });
    }
    struct profile_sample *sample = &profile->samples.items[*index];

    metrics_add(&sample->metrics, &metrics);
    for (int i = 0; i < LIFETIMES; i++)
        amount_add(&sample->lifetimes[i], (struct amount){freed[i].bytes, freed[i].count});
    if (stack->end == END_TOO_DEEP || stack->end == END_STUCK)
        snapshot->losses[stack->end == END_STUCK ? LOSS_STUCK : LOSS_TOO_DEEP] +=
            metrics.alloc.count;
    return *index;
}

static void read_totals(uint64_t key, const void *value, void *context)
{
    struct snapshot *snapshot = context;
    const struct totals *totals = value;
    int64_t blocks = totals->holding.live.count;

    for (int i = 0; i < LIFETIMES; i++)
        blocks += totals->freed[i].count;
    /* It is still being made, or its only block found no room. */
    if (!totals->stack || !blocks)
        return;
    struct raw_sample *raw = vec_grow(&snapshot->raw, 1);

    *raw = (struct raw_sample){key, totals->stack, totals->size, .holding = totals->holding};
    memcpy(raw->freed, totals->freed, sizeof(raw->freed));
}

static void add_samples(struct snapshot *snapshot)
{
    struct window *window = snapshot->window;

    vec_each (raw, &snapshot->raw) {
        uint32_t stored = stored_stack(snapshot, raw->stack);
        uint32_t sample = add_sample(snapshot, stored, raw->size, &raw->holding, raw->freed);

        /* Its frames are still in a ring that we have had to leave unread. */
        if (raw->stack & STACK_KEPT && stack_store_at(&window->stacks, stored)->end == END_LOST)
            snapshot->losses[LOSS_STACK_RING] += MAX(raw->holding.live.count, 1);
        if (!window->tables.spaces[stack_store_at(&window->stacks, stored)->space].emptied)
            *map_insert(&snapshot->by_key, raw->key, NULL) = sample;
    }
    vec_deinit(&snapshot->raw);
    snapshot->globals.kinds[KIND_MMAP] = window->tables.globals->kinds[KIND_MMAP];
    vec_each (totals, &window->mappings.totals)
        vec_push(&snapshot->mapping_samples, add_sample(snapshot, totals->stack, totals->size,
                                                        &totals->holding, totals->freed));
}

static void add_block(struct snapshot *snapshot, struct profile_block block, uint64_t born)
{
    const struct snapshot_request *request = snapshot->request;

    block.age_ns = snapshot->end - MIN(born, snapshot->end);
    if (block.age_ns < request->min_age_ns)
        return;
    if (request->min_age_ns)
        amount_add(&snapshot->profile->samples.items[block.sample].metrics.live,
                   (struct amount){block.bytes, block.count});
    if (request->blocks)
        vec_push(&snapshot->profile->blocks, block);
}

static uint64_t address_of(const struct snapshot *snapshot, uint64_t key, uint32_t stack)
{
    const struct window *window = snapshot->window;
    const struct kept_stack *kept =
        stack_store_at(&window->stacks, snapshot->export.origins.items[stack]);

    if (!window->engine->shape.in_kernel)
        return block_key(key & ~POOL_TAG, kept->space);
    uint64_t address = block_key(key, kept->kind);

    if (kept->kind == KIND_PAGE)
        return (address - snapshot->globals.first_page) / window->engine->page_names.struct_size;
    return address;
}

static void read_block(uint64_t key, const void *value, void *context)
{
    struct snapshot *snapshot = context;
    const struct block *block = value;
    const uint64_t *sample = map_find(&snapshot->by_key, block->totals);
    bool in_kernel = snapshot->window->engine->shape.in_kernel;

    if (!sample)
        return;
    struct profile_block listed = {.bytes = block->bytes,
                                   .slack = in_kernel ? block->extra : 0,
                                   .count = in_kernel ? 1 : block->extra,
                                   .sample = *sample};

    if (snapshot->request->blocks)
        listed.address = address_of(snapshot, key, snapshot->profile->samples.items[*sample].stack);
    add_block(snapshot, listed, block->born);
}

static void read_piece(const struct mapped_piece *piece, bool first, void *context)
{
    struct snapshot *snapshot = context;

    add_block(
        snapshot,
        (struct profile_block){.address = piece->start,
                               .bytes = piece->end - piece->start,
                               .count = first,
                               .sample = snapshot->mapping_samples.items[piece->block->totals]},
        piece->block->born);
}

/* If none is, the totals are the answer, and the blocks need not be read. */
static bool any_block_is_young(const struct snapshot *snapshot)
{
    uint64_t min_age = snapshot->request->min_age_ns;

    for (int kind = 0; min_age && kind < KINDS; kind++) {
        uint64_t latest = snapshot->window->tables.globals->kinds[kind].latest;

        if (latest && (latest > snapshot->end || snapshot->end - latest < min_age))
            return true;
    }
    return false;
}

static int add_blocks(struct snapshot *snapshot, struct error *err)
{
    if (snapshot->request->min_age_ns)
        vec_each (sample, &snapshot->profile->samples)
            sample->metrics.live = (struct amount){0};
    mapping_account_each(&snapshot->window->mappings, read_piece, snapshot);
    return tables_each(&snapshot->window->tables, TABLE_BLOCKS, read_block, snapshot, err);
}

static struct profile_pointer *add_pointer(struct snapshot *snapshot, uint32_t stored,
                                           const struct ledger *ledger)
{
    const struct kept_stack *stack = stack_store_at(&snapshot->window->stacks, stored);
    struct profile_pointer *pointer = vec_grow(&snapshot->profile->pointers, 1);

    pointer->stack = stack_export_stack(&snapshot->export, stored);
    pointer->metrics =
        measure(snapshot, &ledger->holding, &ledger->freed, 1, stack->kind, stack->space);
    return pointer;
}

static void read_pointer(uint64_t key, const void *value, void *context)
{
    struct snapshot *snapshot = context;
    const struct ledger *ledger = value;

    if (!ledger->stack)
        return;
    struct profile_pointer *pointer =
        add_pointer(snapshot, stored_stack(snapshot, ledger->stack), ledger);

    pointer->address = address_of(snapshot, key, pointer->stack);
}

static int add_pointers(struct snapshot *snapshot, struct error *err)
{
    const struct mapping_account *mappings = &snapshot->window->mappings;

    map_each (entry, &mappings->pointers_by_address) {
        const struct ledger *ledger = &mappings->pointers.items[entry->value];

        add_pointer(snapshot, ledger->stack, ledger)->address = entry->key;
    }
    return tables_each(&snapshot->window->tables, TABLE_POINTERS, read_pointer, snapshot, err);
}

static void add_thread(struct snapshot *snapshot, uint32_t slot, uint32_t kind)
{
    const struct tables *tables = &snapshot->window->tables;
    const struct thread_name *name = &tables->names[slot];
    const struct ledger *ledger = &tables->ledgers[slot * KINDS + kind];
    struct profile_thread thread = {
        .tid = name->tid,
        .kind = kind,
        .metrics = measure(snapshot, &ledger->holding, &ledger->freed, 1, kind, name->space),
    };

    if (!thread.metrics.alloc.count)
        return;
    AUTO_FREE char *path = xasprintf("task/%u/comm", name->tid);
    AUTO_FREE char *first = xasprintf("%.15s", name->comm);
    bool may_be_renamed = name->space && !tables->spaces[name->space].emptied &&
                          name->space < snapshot->window->spaces.count;
    AUTO_FREE char *latest =
        may_be_renamed ? proc_text(snapshot->window->spaces.items[name->space].pid, path) : NULL;

    thread.name = profile_intern(snapshot->profile, latest ?: first);
    thread.process = slot ? stack_export_process(&snapshot->export, name->space) : 0;
    vec_push(&snapshot->profile->threads, thread);
}

static void add_losses(struct snapshot *snapshot)
{
    struct profile *profile = snapshot->profile;

    for (int loss = 0; loss < ALL_LOSSES; loss++) {
        const struct loss_text *text = &loss_texts[loss];
        int64_t count = snapshot->losses[loss] + window_losses(snapshot->window, loss);

        if (count)
            vec_push(&profile->losses,
                     (struct profile_loss){profile_intern(profile, text->key),
                                           profile_intern(profile, text->what),
                                           profile_intern(profile, text->remedy), count});
    }
}

static void describe(struct snapshot *snapshot)
{
    const struct capture_options *options = snapshot->window->engine->options;
    const struct globals *globals = &snapshot->globals;
    struct profile *profile = snapshot->profile;
    uint64_t opened = MIN(globals->entered[PHASE_RECORDING] ?: snapshot->end, snapshot->end);
    struct timespec now;
    struct utsname system;

    clock_gettime(CLOCK_REALTIME, &now);
    if (uname(&system) == 0)
        profile->host = profile_intern(profile, system.nodename);
    profile->start_unix_ns = now.tv_sec * NS_PER_SECOND + now.tv_nsec - (kernel_now() - opened);
    profile->duration_ns = snapshot->end - opened;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        profile->peak_time_ns[kind] =
            MIN(MAX(globals->kinds[kind].peak_time, opened), snapshot->end) - opened;
    profile->resident_bytes = snapshot->window->resident_bytes;
    profile->sample_bytes = options->sample_bytes;
    profile->sample_every = options->sample_every;
    profile->min_size = options->min_size;
    profile->max_size = options->max_size == UINT64_MAX ? 0 : options->max_size;
    profile->has_blocks = snapshot->request->blocks;
    profile->has_pointers = globals->keep_pointers;
    timeline_export(&snapshot->window->timeline, globals, profile);
}

static int fill(struct snapshot *snapshot, struct error *err)
{
    const struct snapshot_request *request = snapshot->request;
    struct window *window = snapshot->window;

    /* The first process comes first, even if it has allocated nothing. */
    stack_export_process(&snapshot->export, window->engine->shape.has_target);
    add_samples(snapshot);
    if ((request->blocks || any_block_is_young(snapshot)) && add_blocks(snapshot, err))
        return -1;
    if (snapshot->globals.keep_pointers && add_pointers(snapshot, err))
        return -1;
    for (uint32_t slot = 0; slot <= MIN(window->tables.globals->slots_used, THREAD_SLOTS - 1);
         slot++)
        for (uint32_t kind = 0; kind < KINDS; kind++)
            add_thread(snapshot, slot, kind);
    add_losses(snapshot);
    describe(snapshot);
    return 0;
}

struct profile *snapshot_take(struct capture *capture, const struct snapshot_request *request,
                              struct error *err)
{
    struct window *window = capture->window;
    AUTO_PROFILE struct profile *profile = profile_create();
    struct snapshot snapshot = {
        window, request, profile, {window, .profile = profile}, .globals = *window->tables.globals};

    snapshot.end = snapshot.globals.entered[PHASE_CLOSED] ?: kernel_now();
    profile->kinds = window->engine->options->kernel_kinds ?: 1 << KIND_HEAP | 1 << KIND_MMAP;

    int status = tables_each(&window->tables, TABLE_TOTALS, read_totals, &snapshot, err);

    /* Now, so that the stack of each of those totals has come. */
    follower_catch_up(capture);
    profile->command = profile_intern(profile, capture->command);
    profile->ended = capture->state.ended;
    status = status ?: fill(&snapshot, err);
    if (status == 0)
        stack_export_name(&snapshot.export, request, &capture->lock);
    stack_export_deinit(&snapshot.export);
    vec_deinit(&snapshot.raw);
    vec_deinit(&snapshot.mapping_samples);
    map_deinit(&snapshot.by_content);
    map_deinit(&snapshot.by_key);
    return status ? NULL : TAKE(profile);
}
