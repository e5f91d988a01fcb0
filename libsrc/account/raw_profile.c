#include "account/raw_profile.h"

#include <sys/param.h>
#include <sys/utsname.h>

#include "account/stack_export.h"
#include "base/units.h"

struct builder {
    struct account *account;
    struct tally *tally;
    struct profile *profile;
    struct stack_export export;
    struct map samples;      /* a stack and a size: the index of their sample */
    VEC(uint32_t) sample_of; /* by row of the tally's totals */
    VEC(struct amount) held; /* by sample: what it held at the end, as spaces_held() means that */
    uint64_t losses[LOSS_COUNT];
};

static struct amount amount_of(struct sum sum)
{
    return (struct amount){MAX(sum.bytes, 0), MAX(sum.count, 0)};
}

static const struct kept_stack *stack_of(const struct builder *builder, uint64_t stored)
{
    return stack_store_at(&builder->account->stacks, stored);
}

/* The kernel's blocks outlive the process that they were allocated for. */
static uint32_t owner_of(const struct builder *builder, uint32_t space)
{
    return builder->account->options->kernel_kinds ? 0 : space;
}

static bool counts_as_live(const struct builder *builder, uint32_t space)
{
    struct spaces *spaces = &builder->account->spaces;

    return spaces_held(spaces, space) ||
           (spaces_at(spaces, space)->exited && builder->profile->live_is_left);
}

static struct metrics measure(const struct builder *builder, const struct holding *holding,
                              const struct sum *freed, size_t freed_count, uint32_t gauge,
                              uint32_t number)
{
    const struct address_space *space =
        spaces_at(&builder->account->spaces, owner_of(builder, number));
    int64_t peak = builder->tally->gauges[gauge].peak;
    struct metrics metrics = {
        .alloc = {holding->live.bytes, holding->live.count},
        .temporary = holding->temporary,
        .pingpong = holding->pingpong,
    };

    for (size_t i = 0; i < freed_count; i++)
        amount_add(&metrics.alloc, amount_of(freed[i]));
    metrics.requested = metrics.alloc.bytes - holding->slack;
    if (space->exited)
        metrics.at_exit = amount_of(holding->live);
    if (!space->ended || peak < space->share.ended[gauge])
        metrics.peak = amount_of(held_at_peak(holding, peak));
    if (counts_as_live(builder, owner_of(builder, number)))
        metrics.live = amount_of(holding->live);
    return metrics;
}

static uint32_t find_sample(struct builder *builder, uint32_t stored, uint64_t size)
{
    struct profile *profile = builder->profile;
    bool added, is_range = size & SIZE_RANGE;
    uint64_t *index = map_insert(&builder->samples, totals_key(stored, size, 0), &added);
    uint64_t bits = size & ~SIZE_RANGE, top = bits < 63 ? 1ULL << bits : INT64_MAX;

    if (added) {
        *index = profile->samples.count;
        vec_push(&profile->samples, {.stack = stack_export_stack(&builder->export, stored),
                                     .min_size = !is_range ? size
                                                 : bits    ? top / 2 + 1
                                                           : 0,
                                     .max_size = is_range ? top : size});
        vec_grow(&builder->held, 1);
    }
    return *index;
}

/* The blocks of a process that has exited may have been purged. They are listed as one. */
static void list_purged_blocks(struct builder *builder, struct tally_totals *row, uint64_t ended)
{
    struct sum live = row->totals.holding.live;

    if (ended && row->is_listed && live.count > row->listed.count)
        tally_add_block(builder->tally,
                        (struct profile_block){.bytes = live.bytes - row->listed.bytes,
                                               .count = live.count - row->listed.count,
                                               .sample = row - builder->tally->totals.items},
                        ended);
}

/* A source may have several rows for one stack and size. */
static void add_totals(struct builder *builder, struct tally_totals *row)
{
    const struct totals *totals = &row->totals;
    const struct kept_stack *stack = stack_of(builder, totals->stack);
    uint32_t space = owner_of(builder, stack->space),
             index = find_sample(builder, totals->stack, totals->size);
    struct profile_sample *sample = &builder->profile->samples.items[index];
    struct metrics metrics =
        measure(builder, &totals->holding, totals->freed, LIFETIME_BUCKETS, totals->gauge, space);

    list_purged_blocks(builder, row, spaces_at(&builder->account->spaces, space)->ended);
    if (spaces_held(&builder->account->spaces, space))
        amount_add(&builder->held.items[index], metrics.live);
    if (builder->tally->min_age_ns && row->is_listed && counts_as_live(builder, space))
        metrics.live = amount_of(row->old_enough);
    metrics_add(&sample->metrics, &metrics);
    for (int i = 0; i < LIFETIME_BUCKETS; i++)
        amount_add(&sample->lifetimes[i], amount_of(totals->freed[i]));
    amount_add(&sample->own_peak_most, amount_of(totals->own_peak));
    sample->own_peak_least.bytes = MAX(sample->own_peak_least.bytes, totals->own_peak.bytes);
    sample->own_peak_least.count = MAX(sample->own_peak_least.count, totals->own_peak.count);
    if (stack->end == END_TOO_DEEP || stack->end == END_STUCK)
        builder->losses[stack->end == END_STUCK ? LOSS_STUCK : LOSS_TOO_DEEP] +=
            metrics.alloc.count;
    vec_push(&builder->sample_of, index);
}

/* Takes the list over, which may be large. */
static void add_blocks(struct builder *builder)
{
    struct tally *tally = builder->tally;
    struct profile *profile = builder->profile;

    profile->blocks.items = tally->blocks.items;
    profile->blocks.capacity = tally->blocks.capacity;
    vec_each (block, &tally->blocks) {
        uint32_t space = stack_of(builder, tally->totals.items[block->sample].totals.stack)->space;

        block->sample = builder->sample_of.items[block->sample];
        if (counts_as_live(builder, owner_of(builder, space)))
            profile->blocks.items[profile->blocks.count++] = *block;
    }
    memset(&tally->blocks, 0, sizeof(tally->blocks));
}

static void add_pointer(struct builder *builder, const struct pointer_account *pointer)
{
    const struct subtotal *subtotal = &pointer->subtotal;
    const struct kept_stack *stack = stack_of(builder, subtotal->stack);

    vec_push(&builder->profile->pointers,
             {pointer->address, stack_export_stack(&builder->export, subtotal->stack),
              measure(builder, &subtotal->holding, &subtotal->freed, 1, GAUGE_OF_KIND + stack->kind,
                      stack->space)});
}

/* A thread that still runs may have been renamed since its first allocation. */
static text_id thread_name(struct builder *builder, const struct thread_name *name)
{
    const struct address_space *space = spaces_at(&builder->account->spaces, name->space);
    AUTO_FREE char *path = xasprintf("task/%u/comm", name->tid);
    AUTO_FREE char *latest = space->pid && !space->ended ? proc_text(space->pid, path) : NULL;
    AUTO_FREE char *first = xasprintf("%.15s", name->comm);

    return profile_intern(builder->profile, latest ?: first);
}

static void add_threads(struct builder *builder)
{
    CLEANUP(map_deinit) struct map rows = {0};
    struct profile *profile = builder->profile;

    vec_each (row, &builder->tally->threads) {
        const struct thread_name *name = &account_thread(builder->account, row->slot)->name;
        enum memory_kind kind = row->gauge < GAUGE_OF_KIND ? KIND_HEAP : row->gauge - GAUGE_OF_KIND;
        struct metrics metrics = measure(builder, &row->subtotal.holding, &row->subtotal.freed, 1,
                                         row->gauge, name->space);
        uint64_t *number = map_insert(&rows, (uint64_t)row->slot * KIND_COUNT + kind, NULL);

        if (!*number) {
            vec_push(&profile->threads,
                     {row->slot ? stack_export_process(&builder->export, name->space) : 0,
                      name->tid, thread_name(builder, name), .kind = kind});
            *number = profile->threads.count;
        }
        metrics_add(&profile->threads.items[*number - 1].metrics, &metrics);
    }
}

static void add_losses(struct builder *builder)
{
    struct profile *profile = builder->profile;

    for (int loss = 0; loss < LOSS_COUNT; loss++) {
        const struct loss_text *text = &loss_texts[loss];

        if (builder->losses[loss])
            vec_push(&profile->losses,
                     {profile_intern(profile, text->key), profile_intern(profile, text->what),
                      profile_intern(profile, text->remedy), builder->losses[loss]});
    }
}

static void add_timeline(struct builder *builder)
{
    struct profile *profile = builder->profile;
    int64_t peaks[KIND_COUNT] = {0}, held[KIND_COUNT] = {0};

    vec_each (sample, &profile->samples) {
        enum memory_kind kind = profile->stacks.items[sample->stack].kind;

        peaks[kind] += sample->metrics.peak.bytes;
        held[kind] += builder->held.items[sample - profile->samples.items].bytes;
    }
    /* A sampled peak is taken at a moment that is chosen with noise, and may fall below the end. */
    if (profile->sample_bytes && peaks[KIND_HEAP] < held[KIND_HEAP]) {
        vec_each (sample, &profile->samples)
            if (profile->stacks.items[sample->stack].kind == KIND_HEAP)
                sample->metrics.peak = builder->held.items[sample - profile->samples.items];
        profile->peak_time_ns[KIND_HEAP] = profile->duration_ns;
        peaks[KIND_HEAP] = held[KIND_HEAP];
    }
    timeline_export(&builder->account->timeline, peaks, held, profile);
}

static void describe(struct profile *profile, const struct account *account,
                     const struct tally *tally)
{
    const struct capture_options *options = account->options;
    uint64_t opened = MIN(account->entered[PHASE_RECORDING] ?: tally->time, tally->time);
    struct timespec now;
    struct utsname system;

    clock_gettime(CLOCK_REALTIME, &now);
    if (uname(&system) == 0)
        profile->host = profile_intern(profile, system.nodename);
    profile->start_unix_ns = now.tv_sec * NS_PER_SECOND + now.tv_nsec - (kernel_now() - opened);
    profile->duration_ns = tally->time - opened;
    profile->kinds = options->kernel_kinds ?: 1 << KIND_HEAP | 1 << KIND_MMAP;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        uint32_t half = kind == KIND_HEAP && options->sample_bytes ? HALF_BOTH : 0;
        uint64_t time = tally->gauges[deciding_gauge(kind, half)].peak_time;

        profile->peak_time_ns[kind] = MIN(MAX(time, opened), tally->time) - opened;
    }
    profile->resident_bytes = account->spaces.resident_bytes;
    /* Under --kernel nothing takes the last reading of a process that exits. */
    profile->resident_peak_bytes = options->kernel_kinds ? 0 : account->spaces.resident_peak;
    profile->resident_growth = account->spaces.resident_growth;
    profile->peak_ceiling =
        options->sample_bytes ? tally->gauges[GAUGE_OF_KIND + KIND_HEAP].peak : 0;
    profile->sample_bytes = options->sample_bytes;
    profile->sample_every = options->sample_every;
    profile->min_size = options->min_size;
    profile->max_size = options->max_size == UINT64_MAX ? 0 : options->max_size;
    profile->has_blocks = tally->wants_blocks;
    profile->has_pointers = account->keeps_pointers;
}

void raw_profile_init(struct raw_profile *raw, struct account *account, struct tally *tally,
                      bool held)
{
    struct profile *profile = profile_create();
    struct builder builder = {account, tally, profile, .export = {account, .raw = raw}};
    const struct spaces *spaces = &account->spaces;

    *raw = (struct raw_profile){.profile = profile};
    describe(profile, account, tally);
    profile->live_is_left =
        spaces->target_ended && !spaces->target_killed && !held && !account->options->kernel_kinds;
    memcpy(builder.losses, account->losses, sizeof(builder.losses));
    builder.losses[LOSS_STACK_RING] += tally->without_frames;

    /* The first process comes first, even if it has allocated nothing. */
    stack_export_process(&builder.export, spaces->all.count > 1);
    vec_each (row, &tally->totals)
        add_totals(&builder, row);
    add_blocks(&builder);
    vec_each (pointer, &tally->pointers)
        add_pointer(&builder, pointer);
    add_threads(&builder);
    add_losses(&builder);
    add_timeline(&builder);

    stack_export_deinit(&builder.export);
    map_deinit(&builder.samples);
    vec_deinit(&builder.sample_of);
    vec_deinit(&builder.held);
    tally_deinit(tally);
}

void raw_profile_deinit(struct raw_profile *raw)
{
    profile_destroy_pointer(&raw->profile);
    vec_each (name, &raw->kernel_names)
        free(name->text);
    vec_deinit(&raw->kernel_names);
    vec_deinit(&raw->kernel_parts);
    vec_deinit(&raw->sources);
}
