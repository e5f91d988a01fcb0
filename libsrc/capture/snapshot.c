#include "capture/snapshot.h"

#include <sys/param.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/units.h"
#include "capture/stack_export.h"

struct raw_sample {
    uint64_t key;
    struct totals totals;
};

struct snapshot {
    struct window *window;
    const struct snapshot_request *request;
    struct profile *profile;
    struct stack_export export;
    struct globals globals; /* as they were when we began */
    uint64_t end;
    VEC(struct amount) unlisted; /* by sample: what is live, and has been among no blocks so far */
    VEC(struct raw_sample) raw;
    struct map by_content, by_key; /* the index of a sample */
    VEC(uint32_t) mapping_samples;
    uint64_t losses[ALL_LOSSES];
};

static struct window_space space_of(const struct snapshot *snapshot, uint32_t number)
{
    const struct window *window = snapshot->window;

    return number < window->spaces.count && !window->engine->shape.in_kernel
               ? window->spaces.items[number]
               : (struct window_space){0};
}

/* Whether the space held its blocks at the end of the window, or of the target if that came first.
 */
static bool was_held(const struct snapshot *snapshot, uint32_t number)
{
    struct window_space space = space_of(snapshot, number);

    return !space.ended || (space.exited && space.ended > snapshot->window->target_ended - 1);
}

static bool counts_as_live(const struct snapshot *snapshot, uint32_t number)
{
    return was_held(snapshot, number) ||
           (space_of(snapshot, number).exited && snapshot->profile->live_is_left);
}

static struct amount amount_of(struct sum sum)
{
    return (struct amount){MAX(sum.bytes, 0), MAX(sum.count, 0)};
}

static struct metrics measure(const struct snapshot *snapshot, const struct holding *holding,
                              const struct sum *freed, size_t freed_count, uint32_t gauge,
                              uint32_t space)
{
    struct window *window = snapshot->window;
    const struct space_share *share = gauge == GAUGE_OF_KIND + KIND_MMAP
                                          ? mapping_account_share(&window->mappings, space)
                                          : &window->tables.spaces[space].share;
    int64_t peak = snapshot->globals.gauges[gauge].peak;
    struct metrics metrics = {
        .alloc = {holding->live.bytes, holding->live.count},
        .temporary = holding->temporary,
        .pingpong = holding->pingpong,
    };

    for (size_t i = 0; i < freed_count; i++)
        amount_add(&metrics.alloc, amount_of(freed[i]));
    metrics.requested = metrics.alloc.bytes - holding->slack;
    if (counts_as_live(snapshot, space))
        metrics.live = amount_of(holding->live);
    if (space_of(snapshot, space).exited)
        metrics.at_exit = amount_of(holding->live);
    if (gauge >= PROCESS_GAUGES || !share->ended[gauge] || peak < share->ended[gauge])
        metrics.peak = amount_of(held_at_peak(holding, peak));
    return metrics;
}

static uint32_t stored_stack(struct snapshot *snapshot, uint64_t id)
{
    return stack_store_index(&snapshot->window->stacks, id, profile_first_kind(snapshot->profile));
}

/* Stacks that were copied have many ids, so their samples are merged here. */
static uint32_t add_sample(struct snapshot *snapshot, uint32_t stored, const struct totals *totals)
{
    uint64_t size = totals->size;
    const struct kept_stack *stack = stack_store_at(&snapshot->window->stacks, stored);
    struct profile *profile = snapshot->profile;
    struct metrics metrics = measure(snapshot, &totals->holding, totals->freed, LIFETIME_BUCKETS,
                                     totals->gauge, stack->space);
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
    for (int i = 0; i < LIFETIME_BUCKETS; i++)
        amount_add(&sample->lifetimes[i], amount_of(totals->freed[i]));
    amount_add(&sample->own_peak_most, amount_of(totals->own_peak));
    sample->own_peak_least.bytes = MAX(sample->own_peak_least.bytes, totals->own_peak.bytes);
    sample->own_peak_least.count = MAX(sample->own_peak_least.count, totals->own_peak.count);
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

    for (int i = 0; i < LIFETIME_BUCKETS; i++)
        blocks += totals->freed[i].count;
    /* It is still being made, or its only block found no room. */
    if (!totals->stack || !blocks)
        return;
    vec_push(&snapshot->raw, {key, *totals});
}

static void add_samples(struct snapshot *snapshot)
{
    struct window *window = snapshot->window;

    vec_each (raw, &snapshot->raw) {
        uint32_t stored = stored_stack(snapshot, raw->totals.stack);
        uint32_t sample = add_sample(snapshot, stored, &raw->totals);

        /* Its frames are still in a ring that we have had to leave unread. */
        if (raw->totals.stack & STACK_KEPT &&
            stack_store_at(&window->stacks, stored)->end == END_LOST)
            snapshot->losses[LOSS_STACK_RING] += MAX(raw->totals.holding.live.count, 1);
        if (counts_as_live(snapshot, stack_store_at(&window->stacks, stored)->space))
            *map_insert(&snapshot->by_key, raw->key, NULL) = sample;
    }
    vec_deinit(&snapshot->raw);
    snapshot->globals.gauges[GAUGE_OF_KIND + KIND_MMAP] =
        window->mappings.gauges[GAUGE_OF_KIND + KIND_MMAP];
    vec_each (totals, &window->mappings.totals)
        vec_push(&snapshot->mapping_samples, add_sample(snapshot, totals->stack, totals));
}

static void add_block(struct snapshot *snapshot, struct profile_block block, uint64_t born)
{
    const struct snapshot_request *request = snapshot->request;

    amount_add(&snapshot->unlisted.items[block.sample],
               (struct amount){-block.bytes, -(int64_t)block.count});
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

    if (counts_as_live(snapshot, piece->space))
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

    struct gauge gauges[GAUGES];

    window_read_gauges(snapshot->window, gauges);
    for (int kind = 0; min_age && kind < KIND_COUNT; kind++) {
        uint64_t latest = gauges[GAUGE_OF_KIND + kind].latest;

        if (latest && (latest > snapshot->end || snapshot->end - latest < min_age))
            return true;
    }
    return false;
}

static uint32_t space_of_sample(const struct snapshot *snapshot,
                                const struct profile_sample *sample)
{
    return stack_store_at(&snapshot->window->stacks, snapshot->export.origins.items[sample->stack])
        ->space;
}

static int add_blocks(struct snapshot *snapshot, struct error *err)
{
    struct profile *profile = snapshot->profile;

    vec_each (sample, &profile->samples) {
        vec_push(&snapshot->unlisted, sample->metrics.live);
        if (snapshot->request->min_age_ns)
            sample->metrics.live = (struct amount){0};
    }
    mapping_account_each(&snapshot->window->mappings, read_piece, snapshot);
    if (tables_each(&snapshot->window->tables, TABLE_BLOCKS, read_block, snapshot, err))
        return -1;
    /* An exited process's blocks may have been purged. They are listed as one, with no address. */
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        struct amount rest = snapshot->unlisted.items[i];
        uint64_t ended =
            space_of(snapshot, space_of_sample(snapshot, &profile->samples.items[i])).ended;

        if (ended && rest.count > 0)
            add_block(snapshot,
                      (struct profile_block){.bytes = rest.bytes, .count = rest.count, .sample = i},
                      ended);
    }
    return 0;
}

static struct profile_pointer *add_pointer(struct snapshot *snapshot, uint32_t stored,
                                           const struct subtotal *subtotal)
{
    const struct kept_stack *stack = stack_store_at(&snapshot->window->stacks, stored);
    struct profile_pointer *pointer = vec_grow(&snapshot->profile->pointers, 1);

    pointer->stack = stack_export_stack(&snapshot->export, stored);
    pointer->metrics = measure(snapshot, &subtotal->holding, &subtotal->freed, 1,
                               GAUGE_OF_KIND + stack->kind, stack->space);
    return pointer;
}

static void read_pointer(uint64_t key, const void *value, void *context)
{
    struct snapshot *snapshot = context;
    const struct subtotal *subtotal = value;

    if (!subtotal->stack)
        return;
    struct profile_pointer *pointer =
        add_pointer(snapshot, stored_stack(snapshot, subtotal->stack), subtotal);

    pointer->address = address_of(snapshot, key, pointer->stack);
}

static int add_pointers(struct snapshot *snapshot, struct error *err)
{
    const struct mapping_account *mappings = &snapshot->window->mappings;

    map_each (entry, &mappings->pointers_by_address) {
        const struct subtotal *subtotal = &mappings->pointers.items[entry->value];

        add_pointer(snapshot, subtotal->stack, subtotal)->address = entry->key;
    }
    return tables_each(&snapshot->window->tables, TABLE_POINTERS, read_pointer, snapshot, err);
}

static void add_thread(struct snapshot *snapshot, uint32_t slot, uint32_t kind)
{
    const struct tables *tables = &snapshot->window->tables;
    const struct thread_name *name = &tables->names[slot];

    struct profile_thread thread = {
        .tid = name->tid,
        .kind = kind,
    };

    for (uint32_t gauge = kind == KIND_HEAP ? 0 : GAUGE_OF_KIND + kind;
         gauge <= GAUGE_OF_KIND + kind; gauge++) {
        const struct subtotal *subtotal = &tables->subtotals[slot * GAUGES + gauge];
        struct metrics part =
            measure(snapshot, &subtotal->holding, &subtotal->freed, 1, gauge, name->space);

        metrics_add(&thread.metrics, &part);
    }

    if (!thread.metrics.alloc.count)
        return;
    AUTO_FREE char *path = xasprintf("task/%u/comm", name->tid);
    AUTO_FREE char *first = xasprintf("%.15s", name->comm);
    bool may_be_renamed = name->space && !space_of(snapshot, name->space).ended &&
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

/* A sampled peak is taken at a moment that is chosen with noise, and may come out below the end. */
static void lift_sampled_peak(struct snapshot *snapshot)
{
    struct profile *profile = snapshot->profile;

    vec_each (sample, &profile->samples)
        if (profile->stacks.items[sample->stack].kind == KIND_HEAP)
            sample->metrics.peak = was_held(snapshot, space_of_sample(snapshot, sample))
                                       ? sample->metrics.live
                                       : (struct amount){0};
    profile->peak_time_ns[KIND_HEAP] = profile->duration_ns;
}

static void add_timeline(struct snapshot *snapshot)
{
    struct profile *profile = snapshot->profile;
    int64_t peaks[KIND_COUNT] = {0}, held[KIND_COUNT] = {0};

    vec_each (sample, &profile->samples) {
        enum memory_kind kind = profile->stacks.items[sample->stack].kind;

        peaks[kind] += sample->metrics.peak.bytes;
        held[kind] +=
            was_held(snapshot, space_of_sample(snapshot, sample)) * sample->metrics.live.bytes;
    }
    if (profile->sample_bytes && peaks[KIND_HEAP] < held[KIND_HEAP]) {
        lift_sampled_peak(snapshot);
        peaks[KIND_HEAP] = held[KIND_HEAP];
    }
    timeline_export(&snapshot->window->timeline, peaks, held, profile);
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
            MIN(MAX(globals
                        ->gauges[deciding_gauge(
                            kind, kind == KIND_HEAP && options->sample_bytes ? HALF_BOTH : 0)]
                        .peak_time,
                    opened),
                snapshot->end) -
            opened;
    profile->resident_bytes = snapshot->window->resident.bytes;
    /* Under --kernel nothing takes the last reading of a process that exits. */
    profile->resident_peak_bytes = options->kernel_kinds ? 0 : snapshot->window->resident.peak;
    profile->resident_growth = snapshot->window->resident.growth;
    profile->peak_ceiling =
        options->sample_bytes ? globals->gauges[GAUGE_OF_KIND + KIND_HEAP].peak : 0;
    profile->sample_bytes = options->sample_bytes;
    profile->sample_every = options->sample_every;
    profile->min_size = options->min_size;
    profile->max_size = options->max_size == UINT64_MAX ? 0 : options->max_size;
    profile->has_blocks = snapshot->request->blocks;
    profile->has_pointers = globals->keep_pointers;
}

static int fill(struct snapshot *snapshot, struct error *err)
{
    const struct snapshot_request *request = snapshot->request;
    struct window *window = snapshot->window;

    /* The first process comes first, even if it has allocated nothing. */
    stack_export_process(&snapshot->export, window->engine->shape.has_target);
    add_samples(snapshot);
    describe(snapshot);
    add_timeline(snapshot);
    if ((request->blocks || any_block_is_young(snapshot)) && add_blocks(snapshot, err))
        return -1;
    if (snapshot->globals.keep_pointers && add_pointers(snapshot, err))
        return -1;
    for (uint32_t slot = 0; slot <= MIN(window->tables.globals->slots_used, THREAD_SLOTS - 1);
         slot++)
        for (uint32_t kind = 0; kind < KIND_COUNT; kind++)
            add_thread(snapshot, slot, kind);
    add_losses(snapshot);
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

    coverage_verify(&window->coverage);
    /* Now, so that the stack of each of those totals has come. */
    follower_catch_up(capture);
    profile->command = profile_intern(profile, capture->command);
    profile->ended = capture->state.ended;
    profile->left_running = profile_intern(profile, capture->left_running);
    profile->live_is_left = window->target_ended && !window->target_killed && !request->held &&
                            !capture->options.kernel_kinds;
    status = status ?: fill(&snapshot, err);
    if (status == 0)
        stack_export_name(&snapshot.export, request, &capture->lock);
    stack_export_deinit(&snapshot.export);
    vec_deinit(&snapshot.raw);
    vec_deinit(&snapshot.unlisted);
    vec_deinit(&snapshot.mapping_samples);
    map_deinit(&snapshot.by_content);
    map_deinit(&snapshot.by_key);
    return status ? NULL : TAKE(profile);
}
