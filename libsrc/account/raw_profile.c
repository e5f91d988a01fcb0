#include "account/raw_profile.h"

#include <sys/param.h>
#include <sys/utsname.h>

#include "account/stack_export.h"
#include "base/units.h"
#include "profile/metric.h"

/* A sample in the making. A source may have several rows of totals for one stack and size. */
struct draft_sample {
    struct profile_sample sample; /* its `stack` is still the store's index */
    uint64_t size;
    struct amount held; /* at the end, as spaces_held() means that */
    uint32_t number;    /* 1 + its index in the profile, or 0 if it is not there */
};

struct builder {
    struct account *account;
    struct tally *tally;
    struct profile *profile;
    uint64_t opened, began; /* the window, and the profile */
    struct stack_export export;
    VEC(struct draft_sample) drafts;
    struct map drafts_by_key;
    VEC(uint32_t) draft_of; /* by row of the tally's totals */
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

static struct draft_sample *find_draft(struct builder *builder, uint32_t stored, uint64_t size)
{
    bool added, is_range = size & SIZE_RANGE;
    uint64_t *index = map_insert(&builder->drafts_by_key, totals_key(stored, size, 0), &added);
    uint64_t bits = size & ~SIZE_RANGE, top = bits < 63 ? 1ULL << bits : INT64_MAX;

    if (added) {
        *index = builder->drafts.count;
        vec_push(&builder->drafts, {{stored,
                                     .min_size = !is_range ? size
                                                 : bits    ? top / 2 + 1
                                                           : 0,
                                     .max_size = is_range ? top : size},
                                    .size = size});
    }
    return &builder->drafts.items[*index];
}

/* Puts it in the profile, unless it is there. Gives its index. */
static uint32_t export_sample(struct builder *builder, struct draft_sample *draft)
{
    struct profile *profile = builder->profile;

    if (!draft->number) {
        vec_push(&profile->samples, draft->sample);
        vec_last(&profile->samples)->stack =
            stack_export_stack(&builder->export, draft->sample.stack);
        draft->number = profile->samples.count;
        *map_insert(&builder->export.raw->samples, totals_key(draft->sample.stack, draft->size, 0),
                    NULL) = draft->number - 1;
    }
    return draft->number - 1;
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

static void add_totals(struct builder *builder, struct tally_totals *row)
{
    const struct totals *totals = &row->totals;
    const struct kept_stack *stack = stack_of(builder, totals->stack);
    uint32_t space = owner_of(builder, stack->space);
    struct draft_sample *draft = find_draft(builder, totals->stack, totals->size);
    struct profile_sample *sample = &draft->sample;
    struct metrics metrics =
        measure(builder, &totals->holding, totals->freed, LIFETIME_BUCKETS, totals->gauge, space);

    list_purged_blocks(builder, row, spaces_at(&builder->account->spaces, space)->ended);
    if (spaces_held(&builder->account->spaces, space))
        amount_add(&draft->held, metrics.live);
    if (builder->tally->request.min_age_ns && row->is_listed && counts_as_live(builder, space))
        metrics.live = amount_of(row->old_enough);
    metrics_add(&sample->metrics, &metrics);
    for (int i = 0; i < LIFETIME_BUCKETS; i++)
        amount_add(&sample->lifetimes[i], amount_of(totals->freed[i]));
    amount_add(&sample->own_peak_most, amount_of(totals->own_peak));
    /* An own peak may have come in another period. */
    if (!builder->account->period_began && !totals->is_merged) {
        sample->own_peak_least.bytes = MAX(sample->own_peak_least.bytes, totals->own_peak.bytes);
        sample->own_peak_least.count = MAX(sample->own_peak_least.count, totals->own_peak.count);
    }
    *vec_last(&builder->draft_of) = draft - builder->drafts.items;
}

/*
 * The peak's shares may add up to less than what is held: if they are sampled, since their moment
 * is chosen with noise; and if the target has gone on growing while they were read.
 */
static void settle_peaks(struct builder *builder)
{
    int64_t peaks[KIND_COUNT] = {0}, held[KIND_COUNT] = {0};

    vec_each (draft, &builder->drafts) {
        peaks[stack_of(builder, draft->sample.stack)->kind] += draft->sample.metrics.peak.bytes;
        held[stack_of(builder, draft->sample.stack)->kind] += draft->held.bytes;
    }
    vec_each (draft, &builder->drafts) {
        enum memory_kind kind = stack_of(builder, draft->sample.stack)->kind;

        if (peaks[kind] < held[kind]) {
            draft->sample.metrics.peak = draft->held;
            builder->profile->peak_time_ns[kind] = builder->profile->duration_ns;
        }
    }
    for (int kind = 0; kind < KIND_COUNT; kind++)
        peaks[kind] = MAX(peaks[kind], held[kind]);
    timeline_export(&builder->account->timeline, peaks, held, builder->began - builder->opened,
                    builder->profile);
}

/* A period's profile leaves out the stacks that have neither held nor done anything in it. */
static void add_sample(struct builder *builder, struct draft_sample *draft)
{
    struct metrics *metrics = &draft->sample.metrics;
    enum stack_end end = stack_of(builder, draft->sample.stack)->end;

    if (builder->profile->is_period)
        baselines_advance(&builder->account->sample_baselines, draft->sample.stack, draft->size,
                          metrics, draft->sample.lifetimes);
    if (end == END_TOO_DEEP || end == END_STUCK || end == END_RETIRED)
        builder->losses[end == END_STUCK     ? LOSS_STUCK
                        : end == END_RETIRED ? LOSS_RETIRED
                                             : LOSS_TOO_DEEP] +=
            MAX(metrics->alloc.count, metrics->live.count);
    if (stack_of(builder, draft->sample.stack)->lacks_python)
        builder->losses[LOSS_PYTHON] += MAX(metrics->alloc.count, metrics->live.count);
    if (!metrics_are_zero(metrics))
        export_sample(builder, draft);
}

static void add_history(struct builder *builder)
{
    const struct history *history = &builder->account->history;
    struct profile *profile = builder->profile;
    AUTO_FREE struct sum *live = xcalloc(history->rows.count + 1, sizeof(*live));
    AUTO_FREE struct amount *last = NULL;

    vec_each (moment, &history->moments)
        if (*moment < builder->tally->time)
            vec_push(&profile->moments, MAX(*moment, builder->began) - builder->began);
    vec_each (row, &history->rows)
        find_draft(builder, row->stack, row->size);
    last = xcalloc(builder->drafts.count + 1, sizeof(*last));
    vec_each (step, &history->steps) {
        const struct history_row *row = &history->rows.items[step->row];
        struct draft_sample *draft = find_draft(builder, row->stack, row->size);

        if (step->moment >= profile->moments.count)
            break;
        sum_add(&live[step->row], step->change);
        last[draft - builder->drafts.items] = amount_of(live[step->row]);
        vec_push(&profile->history,
                 {step->moment, export_sample(builder, draft), amount_of(live[step->row])});
    }
    vec_each (draft, &builder->drafts)
        if (memcmp(&draft->held, &last[draft - builder->drafts.items], sizeof(*last)) != 0)
            vec_push(&profile->history,
                     {profile->moments.count, export_sample(builder, draft), draft->held});
    vec_push(&profile->moments, profile->duration_ns);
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

        if (!counts_as_live(builder, owner_of(builder, space)))
            continue;
        block->sample =
            export_sample(builder, &builder->drafts.items[builder->draft_of.items[block->sample]]);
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

        if (profile->is_period)
            baselines_advance(&builder->account->thread_baselines, row->slot, row->gauge, &metrics,
                              NULL);
        if (metrics_are_zero(&metrics))
            continue;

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

static void describe(struct profile *profile, const struct account *account,
                     const struct tally *tally, uint64_t began)
{
    const struct capture_options *options = account->options;

    const struct gauge *heap = &tally->gauges[GAUGE_OF_KIND + KIND_HEAP];
    struct timespec now;
    struct utsname system;

    clock_gettime(CLOCK_REALTIME, &now);
    if (uname(&system) == 0)
        profile->host = profile_intern(profile, system.nodename);
    profile->start_unix_ns = now.tv_sec * NS_PER_SECOND + now.tv_nsec - (kernel_now() - began);
    profile->duration_ns = tally->time - began;
    profile->kinds = options->kernel_kinds ?: 1 << KIND_HEAP | 1 << KIND_MMAP;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        uint32_t half = kind == KIND_HEAP && options->sample_bytes ? HALF_BOTH : 0;
        uint64_t time = tally->gauges[deciding_gauge(kind, half)].peak_time;

        profile->peak_time_ns[kind] = MIN(MAX(time, began), tally->time) - began;
    }
    profile->resident_bytes = account->spaces.resident_bytes;
    /* Under --kernel nothing takes the last reading of a process that exits. */
    profile->resident_peak_bytes = options->kernel_kinds ? 0 : account->spaces.resident_peak;
    profile->resident_growth = account->spaces.resident_growth;
    profile->peak_ceiling = options->sample_bytes ? heap->peak - heap->base : 0;
    profile->sample_bytes = options->sample_bytes;
    profile->sample_every = options->sample_every;
    profile->omits_python_objects = !options->python_objects;
    profile->min_size = options->min_size;
    profile->max_size = options->max_size == UINT64_MAX ? 0 : options->max_size;
    profile->has_blocks = tally->request.blocks;
    profile->has_pointers = account->keeps_pointers;
    profile->is_period = tally->request.ends_period;
    profile->live_is_left = account->spaces.target_ended && !account->spaces.target_killed &&
                            !tally->request.held && !options->kernel_kinds;
}

static void begin_next_period(struct builder *builder)
{
    struct account *account = builder->account;

    account->period_began = builder->tally->time;
    timeline_restart(&account->timeline, account->gauges, account->period_began - builder->opened);
    tally_add_to_history(builder->tally, account);
    history_restart(&account->history);
}

void raw_profile_init(struct raw_profile *raw, struct account *account, struct tally *tally)
{
    struct profile *profile = profile_create();
    uint64_t opened = MIN(account->entered[PHASE_RECORDING] ?: tally->time, tally->time);
    uint64_t began = tally->request.ends_period ? account->period_began ?: opened : opened;
    struct builder builder = {account, tally, profile,
                              opened,  began, .export = {account, .raw = raw}};

    *raw = (struct raw_profile){.profile = profile};
    describe(profile, account, tally, began);
    memcpy(builder.losses, account->losses, sizeof(builder.losses));
    builder.losses[LOSS_STACK_RING] += tally->without_frames;

    /* The first process comes first, even if it has allocated nothing. */
    stack_export_process(&builder.export, account->spaces.all.count > 1);
    vec_reserve(&builder.drafts, tally->totals.count);
    vec_reserve(&profile->samples, tally->totals.count);
    vec_each (row, &tally->totals) {
        vec_grow(&builder.draft_of, 1);
        if (totals_are_in_use(&row->totals))
            add_totals(&builder, row);
    }
    settle_peaks(&builder);
    vec_each (draft, &builder.drafts)
        add_sample(&builder, draft);
    if (!account->options->as_memleak)
        add_history(&builder);
    add_blocks(&builder);
    vec_each (pointer, &tally->pointers)
        add_pointer(&builder, pointer);
    add_threads(&builder);
    add_losses(&builder);
    if (profile->is_period)
        begin_next_period(&builder);

    stack_export_deinit(&builder.export);
    vec_deinit(&builder.drafts);
    map_deinit(&builder.drafts_by_key);
    vec_deinit(&builder.draft_of);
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
    vec_each (file, &raw->files)
        map_deinit(&file->entry_points);
    vec_deinit(&raw->files);
    map_deinit(&raw->samples);
    map_deinit(&raw->processes);
}
