/*
 * The rules of accounting: what one allocation or free does to the totals, the peak, the
 * temporaries and the lifetimes. This file is compiled both as BPF, where many CPUs update the same
 * counters, and as ordinary C, where one thread does. Whoever includes it finds the records; these
 * functions change them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifndef COMPILED_AS_BPF
#include "profile/profile.h"

#define ONCE(place) (place)
#define opaque(variable) ((void)0)
#define atomic_add(place, amount) ((void)((place) += (amount)))
#define atomic_add_fetch(place, amount) ((place) += (amount))
#define swap_if_equal(place, old, new) ((void)(old), (place) = (new), true)
#endif

enum {
    EXACT_SIZES = 8, /* a stack's further sizes are counted by ranges */
};

/* A window goes through these in order. Once settled, it counts frees and no new blocks. */
enum phase {
    PHASE_ARMED,
    PHASE_RECORDING,
    PHASE_SETTLED,
    PHASE_CLOSED,
    PHASE_COUNT
};

struct thread_name {
    uint32_t tid, space;
    char comm[16];
    uint64_t has_exited;
};

/* As a size to unmap: that of the mapping which begins at the address. */
#define WHOLE_MAPPING (~0ULL)

struct sum {
    int64_t bytes, count;
};

static inline void sum_add(struct sum *sum, struct sum more)
{
    sum->bytes += more.bytes;
    sum->count += more.count;
}

/*
 * A gauge is a running total of live bytes, with the highest value that it has had. There is one
 * for each kind of memory. A long window may be cut into periods (periods.h), each with its own
 * peak; `base` then lifts the new period's peaks above all the earlier ones, since struct holding
 * relies on a `peak` that never falls.
 *
 * The highest point of a sampled total is mostly noise. So sampled blocks are also dealt at random
 * into two halves, with a gauge each, and a block's share of the peak is what it held when the
 * *other* half was highest. A large block, which carries no noise, is in both halves.
 */
struct gauge {
    int64_t live;
    int64_t peak; /* `base` plus the period's highest value, so that it only ever rises */
    int64_t base; /* 0, or 1 + `peak` as it was when the period before ended */
    uint64_t peak_time;
    uint64_t latest;     /* when a block was last born */
    uint64_t padding[3]; /* a cache line each */
};

enum half {
    HALF_FIRST = 1,
    HALF_SECOND = 2,
    HALF_BOTH = HALF_FIRST | HALF_SECOND,
};

enum {
    GAUGE_FIRST_HALF,
    GAUGE_SECOND_HALF,
    GAUGE_OF_KIND,                                  /* plus the kind */
    PROCESS_GAUGES = GAUGE_OF_KIND + KIND_MMAP + 1, /* those that a process's blocks move */
    GAUGES = 8,                                     /* a power of two, for the BPF verifier */
};

/* The gauge whose peak decides a block's share. `half` is 0 if the block was not sampled. */
static inline uint32_t deciding_gauge(uint32_t kind, uint32_t half)
{
    return !half ? GAUGE_OF_KIND + kind : half == HALF_FIRST ? GAUGE_SECOND_HALF : GAUGE_FIRST_HALF;
}

/* One address space's part of the gauges, so that exec or exit can take it off in one step. */
struct space_share {
    int64_t live[PROCESS_GAUGES];
    int64_t ended[PROCESS_GAUGES]; /* 0 while it lasts; then 1 + the gauge's peak at its end */
    int64_t blocks;
};

/*
 * What some set of blocks holds. The peak needs no replay: a gauge's peak only rises, so its value
 * serves as an epoch, and the first change in a new epoch saves what was held until then.
 */
struct holding {
    struct sum live, saved;
    struct sum at_last_peak; /* of the period before, once `epoch` has reached the gauge's base */
    int64_t epoch;
    int64_t temporary; /* blocks that their thread freed before it allocated another */
    int64_t slack;     /* bytes that the kernel gave beyond those asked for */
    int64_t pingpong;  /* blocks freed on another CPU than they were allocated on */
};

static inline struct sum held_at_peak(const struct holding *holding, int64_t peak)
{
    return holding->epoch >= peak && peak ? holding->saved : holding->live;
}

/* An exact size, or with this bit the n of the range from 2^(n-1) + 1 to 2^n. */
#define SIZE_RANGE (1ULL << 63)

/* Of the blocks with one stack, one size and one deciding gauge. */
struct totals {
    struct holding holding;
    struct sum freed[LIFETIME_BUCKETS]; /* not last: the verifier allows for an eighth */
    struct sum own_peak;                /* the most that was ever live here */
    uint64_t stack, size;
    uint32_t gauge;
    uint32_t is_merged; /* `own_peak` is a sum of several, and so an upper bound */
};

static inline bool totals_are_in_use(const struct totals *totals)
{
    return totals->own_peak.count;
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static inline uint64_t totals_key(uint64_t stack, uint64_t size, uint64_t gauge)
{
    /* `stack` may be a small index, which the gauge must not be able to cancel. */
    return hash_mix(hash_mix((gauge + 1) << 56, stack), size);
}

/* Of the blocks of one thread, or at one address. */
struct subtotal {
    struct holding holding;
    struct sum freed;
    uint64_t stack; /* of an address's latest block */
};

/* For a thread that has gone. Whatever its process left counts as freed. */
static inline void subtotal_merge_ended(struct subtotal *sum, const struct subtotal *more)
{
    sum_add(&sum->freed, more->freed);
    sum_add(&sum->freed, more->holding.live);
    sum->holding.temporary += more->holding.temporary;
    sum->holding.pingpong += more->holding.pingpong;
}

/* One allocation or free. */
struct posting {
    struct sum change; /* negative for a free */
    int64_t slack;
    uint64_t time, born;
    uint32_t kind, half;
    bool temporary, pingpong;
};

/* True if it was raised. Each failure to swap means that another thread has raised it. */
static inline bool raise_to(int64_t *highest, int64_t value)
{
    for (int attempt = 0; attempt < 8; attempt++) {
        int64_t before = ONCE(*highest);

        if (value <= before)
            return false;
        if (swap_if_equal(*highest, before, value))
            return true;
    }
    return false;
}

#ifndef COMPILED_AS_BPF
/* Ends the gauge's period. Other threads may be moving it meanwhile. */
static inline void begin_period(struct gauge *gauge, uint64_t time)
{
    int64_t base = __atomic_load_n(&gauge->peak, __ATOMIC_SEQ_CST) + 1, peak = base - 1;

    __atomic_store_n(&gauge->base, base, __ATOMIC_SEQ_CST);
    gauge->peak_time = time;
    while (peak < base + gauge->live &&
           !__atomic_compare_exchange_n(&gauge->peak, &peak, base + gauge->live, false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        continue;
}
#endif

/* Gives what is live afterwards. */
static inline struct sum hold(struct holding *holding, struct gauge *gauge, struct sum change)
{
    int64_t peak = ONCE(gauge->peak), epoch = ONCE(holding->epoch);

    if (epoch < peak) {
        struct sum held = {ONCE(holding->live.bytes), ONCE(holding->live.count)};

        int64_t base = ONCE(gauge->base);

        if (swap_if_equal(holding->epoch, epoch, peak)) {
            if (epoch < base)
                holding->at_last_peak = epoch == base - 1 && epoch ? holding->saved : held;
            holding->saved = held;
        }
    }
    return (struct sum){atomic_add_fetch(holding->live.bytes, change.bytes),
                        atomic_add_fetch(holding->live.count, change.count)};
}

static inline struct sum credit(struct holding *holding, struct gauge *gauge,
                                const struct posting *posting)
{
    if (posting->slack)
        atomic_add(holding->slack, posting->slack);
    return hold(holding, gauge, posting->change);
}

static inline void debit(struct holding *holding, struct sum *freed, struct gauge *gauge,
                         const struct posting *posting)
{
    hold(holding, gauge, posting->change);
    atomic_add(freed->bytes, -posting->change.bytes);
    atomic_add(freed->count, -posting->change.count);
    if (posting->temporary)
        atomic_add(holding->temporary, -posting->change.count);
    if (posting->pingpong)
        atomic_add(holding->pingpong, -posting->change.count);
}

/* An index below 8. An older verifier can lose a comparison's bound, but not a mask's. */
static inline uint64_t below_8(uint64_t index)
{
    opaque(index);
    return index & 7;
}

/* BPF has it with no branches, which would multiply the verifier's work. */
static inline uint64_t lifetime_bucket(uint64_t ns)
{
    uint64_t bucket = 0;

#ifndef COMPILED_AS_BPF
    if (ns < lifetime_limits_ns[0])
        return 0;
#endif
#pragma GCC unroll 8
    for (int i = 0; i < LIFETIME_BUCKETS - 1; i++) {
        uint64_t difference = lifetime_limits_ns[i] - 1 - ns;

        opaque(difference);
        bucket += difference >> 63;
    }
    return below_8(bucket);
}

static inline uint64_t size_range(uint64_t size)
{
    uint64_t rest = size ? size - 1 : 0, bits = 0;

    for (uint64_t shift = 32; shift; shift /= 2) {
        uint64_t any = -(rest >> shift);

        opaque(any);
        any = (any >> 63) * shift;
        bits += any;
        rest >>= any;
    }
    return SIZE_RANGE | (bits + rest);
}

/* The sizes that one stack counts exactly, each plus 1. */
struct stack_sizes {
    uint64_t claimed[EXACT_SIZES];
};

/* Whether the size is one of them, or has now become one. */
static inline bool claim_size(struct stack_sizes *sizes, uint64_t size)
{
    for (int i = 0; i < EXACT_SIZES; i++)
        if ((!ONCE(sizes->claimed[i]) && swap_if_equal(sizes->claimed[i], 0, size + 1)) ||
            ONCE(sizes->claimed[i]) == size + 1)
            return true;
    return false;
}

/* The records that one posting changes. All but the first two may be NULL. */
struct accounts {
    struct gauge *gauges;
    struct totals *totals;
    struct subtotal *thread, *pointer;
    struct space_share *share;
};

static inline void move_gauge(const struct accounts *accounts, uint32_t index, int64_t bytes,
                              uint64_t time, bool rising)
{
    struct gauge *gauge = &accounts->gauges[below_8(index)];
    int64_t live = atomic_add_fetch(gauge->live, bytes);

    if (accounts->share)
        atomic_add(accounts->share->live[below_8(index) % PROCESS_GAUGES], bytes);
    if (rising)
        ONCE(gauge->latest) = time;
    if (rising && raise_to(&gauge->peak, ONCE(gauge->base) + live))
        gauge->peak_time = time;
}

static inline void move_gauges(const struct accounts *accounts, const struct posting *posting,
                               bool rising)
{
    int64_t bytes = posting->change.bytes, in_half = posting->half == HALF_BOTH ? bytes : 2 * bytes;

    move_gauge(accounts, GAUGE_OF_KIND + posting->kind, bytes, posting->time, rising);
    if (posting->half & HALF_FIRST)
        move_gauge(accounts, GAUGE_FIRST_HALF, in_half, posting->time, rising);
    if (posting->half & HALF_SECOND)
        move_gauge(accounts, GAUGE_SECOND_HALF, in_half, posting->time, rising);
    if (accounts->share)
        atomic_add(accounts->share->blocks, rising ? 1 : -1);
}

#define gauge_of(accounts, index) (&(accounts)->gauges[below_8(index)])

/* An address has blocks of both halves, so its share goes by the gauge of the whole kind. */
static inline void post_allocation(const struct accounts *accounts, const struct posting *posting)
{
    struct gauge *gauge = gauge_of(accounts, deciding_gauge(posting->kind, posting->half));
    struct sum live = credit(&accounts->totals->holding, gauge, posting);

    raise_to(&accounts->totals->own_peak.bytes, live.bytes);
    raise_to(&accounts->totals->own_peak.count, live.count);
    if (accounts->thread)
        credit(&accounts->thread->holding, gauge, posting);
    if (accounts->pointer)
        credit(&accounts->pointer->holding, gauge_of(accounts, GAUGE_OF_KIND + posting->kind),
               posting);
    move_gauges(accounts, posting, true);
}

static inline void post_free(const struct accounts *accounts, const struct posting *posting)
{
    struct gauge *gauge = gauge_of(accounts, deciding_gauge(posting->kind, posting->half));

    struct totals *totals = accounts->totals;

    move_gauges(accounts, posting, false);
    debit(&totals->holding, &totals->freed[lifetime_bucket(posting->time - posting->born)], gauge,
          posting);
    if (accounts->thread)
        debit(&accounts->thread->holding, &accounts->thread->freed, gauge, posting);
    if (accounts->pointer)
        debit(&accounts->pointer->holding, &accounts->pointer->freed,
              gauge_of(accounts, GAUGE_OF_KIND + posting->kind), posting);
}

#ifndef COMPILED_AS_BPF
/*
 * An exact heap block and its free as a temporary, with nothing between them. Unless the block
 * makes a new peak, all that is live stays as it is, and so needs no saving either. False if it
 * would make one; then nothing has been posted. `posting` is the free's.
 */
static inline bool post_passing_block(struct gauge *gauge, struct totals *totals,
                                      struct subtotal *thread, const struct posting *posting)
{
    struct sum block = {-posting->change.bytes, 1};

    if (gauge->base + gauge->live + block.bytes > gauge->peak)
        return false;
    gauge->latest = posting->born;
    raise_to(&totals->own_peak.bytes, totals->holding.live.bytes + block.bytes);
    raise_to(&totals->own_peak.count, totals->holding.live.count + 1);
    sum_add(&totals->freed[lifetime_bucket(posting->time - posting->born)], block);
    sum_add(&thread->freed, block);
    totals->holding.temporary++;
    thread->holding.temporary++;
    if (posting->pingpong) {
        totals->holding.pingpong++;
        thread->holding.pingpong++;
    }
    return true;
}
#endif

/* At exec or exit. The totals stay as they are, and whoever reads them looks at `ended`. */
static inline void end_share(struct gauge *gauges, struct space_share *share)
{
    for (int i = 0; i < PROCESS_GAUGES; i++) {
        share->ended[i] = ONCE(gauges[i].peak) + 1;
        atomic_add(gauges[i].live, -share->live[i]);
    }
}

/* What a sampled block stands for: size / (1 - exp(-size / period)), in fixed point. */
static inline uint64_t sample_weight(uint64_t size, uint64_t period)
{
    if (size / 32 >= period)
        return size;
    if (size < period / 16)
        return period + size / 2 + size * ((size << 16) / period) / (12 << 16);

    /* 1 - exp(-x) for a 1024th of x, then ten doublings of x. One is 2^31. */
    uint64_t chance = (size << 21) / period;

    chance -= chance * chance >> 32;
    for (int i = 0; i < 10; i++)
        chance = chance * ((1ULL << 32) - chance) >> 31;
    return size * ((1ULL << 51) / chance) >> 20;
}

/* How many blocks it stands for, rounded at random so that counts are unbiased too. */
static inline uint32_t sample_count(uint64_t size, uint64_t weight, uint64_t random)
{
    uint64_t count = (weight + random % size) / size;

    return count >> 32 ? ~0U : count;
}

/* The larger a block, the likelier it is in both halves. */
static inline uint32_t sample_half(uint64_t size, uint64_t period, uint64_t random)
{
    return random / 2 % (2 * period) < size ? HALF_BOTH : HALF_FIRST + random % 2;
}
