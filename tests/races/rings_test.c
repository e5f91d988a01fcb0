/*
 * The library's writer against memscope's reader, in one process, under ThreadSanitizer. More
 * threads than rings pass addresses from hand to hand, as an allocator would. The merged stream
 * must then show each address allocated and freed in turn, and lack nothing.
 */
#include <pthread.h>
#include <sched.h>
#include <sys/rseq.h>

#include "preload/library/next.h"
#include "preload/library/writer.h"
#include "preload/merger.h"

enum {
    THREADS = 12,
    GENERATIONS = 3,
    CALLS = 3000, /* of each thread */
    ADDRESSES = 5,
    DEEPEST = 7,
};

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

/* What the rest of the library would supply. */
__thread struct thread thread;
_Atomic bool is_sandboxed, is_silenced;
_Atomic uint32_t system_calls_under_way;
struct next_functions next = {.clock_gettime = clock_gettime, .sched_getcpu = sched_getcpu};
ptrdiff_t rseq_offset;

void watch_thread_end(void)
{
}

void give_up(struct session *given_up)
{
    CHECK(!given_up);
}

static struct session session;
static _Atomic enum {
    FREE,
    IN_HAND,
    LIVE
} states[ADDRESSES];
static _Atomic long records_sent;
static _Atomic bool is_over;

/* Its stack has as many frames as the size says, each with the thread's id. */
static void send_block(uint64_t address, uint16_t size)
{
    struct writer *writer = writer_take(&session);
    struct draft draft;

    CHECK(draft_begin(
        &draft, writer,
        (union record_header){.type = RECORD_ALLOC, .flags = FLAG_STACK_WHOLE, .added = size}));
    draft_add(&draft, address);
    draft_add(&draft, size);
    for (int i = 0; i < size; i++)
        draft_add(&draft, thread.tid);
    draft_send(&draft, writer);
    /* As a signal handler would, while the thread still has its writer. */
    if (size == DEEPEST)
        ask_in(&session, RECORD_NEW_CODE);
    writer_put_back(writer);
    records_sent += 1 + (size == DEEPEST);
}

static void send_free(uint64_t address)
{
    struct writer *writer = writer_take(&session);

    CHECK(write_in_line(writer, RECORD_FREE, (union record_header){0}, address, 0) ||
          write_short(writer, RECORD_FREE, 0, address));
    writer_put_back(writer);
    records_sent++;
}

static void *work(void *seed)
{
    uint64_t random = (uintptr_t)seed;

    for (int calls = 0; calls < CALLS;) {
        random = hash_number(random + 1);

        uint64_t index = random % ADDRESSES;
        int before = atomic_exchange(&states[index], IN_HAND);

        if (before == IN_HAND) {
            sched_yield();
            continue;
        }
        if (before == FREE)
            send_block(index + 1, random % 101 ? 1 + random % (DEEPEST - 1) : DEEPEST);
        else
            send_free(index + 1);
        states[index] = before == FREE ? LIVE : FREE;
        calls++;
    }
    send_thread_end(&session);
    return NULL;
}

static void *run_generations(void *unused)
{
    pthread_t threads[THREADS];

    for (uintptr_t generation = 0; generation < GENERATIONS; generation++) {
        for (uintptr_t i = 0; i < THREADS; i++)
            CHECK(!pthread_create(&threads[i], NULL, work, (void *)(generation << 32 | i << 16)));
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    is_over = true;
    return unused;
}

static uint32_t name_by_depth(const struct ring_event *event, const struct read_stack *stack,
                              void *context)
{
    (void)context;
    for (uint32_t i = 0; i < stack->depth; i++)
        CHECK(stack->frames[i] == (uint64_t)event->tid);
    return stack->depth;
}

struct tally {
    bool is_live[ADDRESSES];
    long records, thread_ends;
    uint64_t time;
};

static void take_call(struct tally *tally, const struct heap_call *call)
{
    bool *is_live = &tally->is_live[call->address - 1];

    CHECK(call->time >= tally->time && *is_live == call->is_free);
    CHECK(call->is_free || call->stack == call->size);
    *is_live = !*is_live;
    tally->time = call->time;
    tally->records++;
}

static void take(struct tally *tally, const struct ring_event *event)
{
    if (event->type == EVENT_HEAP_CALLS) {
        for (const struct heap_call *call = event->calls.first; call < event->calls.end; call++)
            take_call(tally, call);
        return;
    }
    CHECK(event->type < RECORD_TYPES && event->time >= tally->time);
    tally->time = event->time;
    tally->thread_ends += event->type == RECORD_THREAD_END;
    tally->records += event->type > RECORD_THREAD_END;
}

static void *zeros(size_t size)
{
    size_t whole = (size + CACHE_LINE - 1) & -(size_t)CACHE_LINE;

    return memset(aligned_alloc(CACHE_LINE, whole), 0, whole);
}

static void stress(bool counts_cycles)
{
    struct settings settings = {.ring_count = 2 * ADDRESSES + 2,
                                .ring_words = 128,
                                .max_depth = DEEPEST,
                                .silent_naps = UINT32_MAX,
                                .most_naps = UINT32_MAX,
                                .counts_cycles = counts_cycles};
    struct control control = {.state = state_make(1, WANT_ALL, 1)};
    struct ring_event events[16];
    struct tally tally = {0};
    struct merger merger;
    pthread_t runner;

    session = (struct session){.settings = settings,
                               .control = &control,
                               .channel = zeros(channel_size(&settings)),
                               .writers = zeros(settings.ring_count * sizeof(struct writer))};
    session.channel->canary = PROTOCOL_VERSION;
    for (int i = 0; i < ADDRESSES; i++)
        states[i] = FREE;
    records_sent = 0;
    is_over = false;
    merger_init(&merger, counts_cycles, name_by_depth, NULL);
    merger_add(&merger, session.channel, &settings, NULL);
    CHECK(!pthread_create(&runner, NULL, run_generations, NULL));
    for (bool is_last = false; !is_last;) {
        if (!atomic_exchange(&control.bell, 0))
            nap_on(&control.bell, 0);
        is_last = is_over;
        merger_fix_time(&merger);
        merger_begin_round(&merger);
        for (size_t count; (count = merger_next(&merger, events, ARRAY_SIZE(events)));)
            for (size_t i = 0; i < count; i++)
                take(&tally, &events[i]);
    }
    pthread_join(runner, NULL);
    CHECK(tally.records == records_sent && tally.thread_ends == THREADS * GENERATIONS);
    CHECK(session.owned_writers == 0);
    merger_deinit(&merger);
    free(session.channel);
    free(session.writers);
}

int main(void)
{
    stress(false);
    stress(cycle_counter_is_sound());
    rseq_offset = __rseq_size ? __rseq_offset : 0;
    stress(cycle_counter_is_sound());
    return 0;
}
