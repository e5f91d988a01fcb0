#include "preload/library/writer.h"

#include <fcntl.h>
#include <linux/rseq.h>

#include "preload/library/next.h"

enum {
    /* Before a thread owns a writer. One that makes only a few calls would waste a ring. */
    BORROWINGS = 32,
    WAKES_PER_RING = 4,
    /* Of waiting for a writer to be put back, which a longjmp from a handler may prevent. */
    BORROWING_NAPS = 500,
};

uint64_t monotonic_time(void)
{
    struct timespec now;

    next.clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

uint64_t slow_time(const struct session *session, uint32_t *cpu)
{
    *cpu = next.sched_getcpu();
    return monotonic_time() + session->time_offset;
}

static void ring_bell(struct control *control)
{
    if (!atomic_exchange(&control->bell, 1))
        wake_all(&control->bell);
}

/*
 * Naps are counted, and not the time, since the terminal may have stopped us together with
 * memscope. Signals cut naps short, so one counts only when it has had its length.
 */
bool keep_waiting(struct session *session, struct patience *patience)
{
    const struct settings *settings = &session->settings;
    uint64_t state = load_relaxed(&session->control->state), now = monotonic_time();
    uint32_t heartbeat = load_relaxed(&session->control->heartbeat);

    if (now - patience->last_nap >= NAP_MS * 1000000ULL) {
        patience->last_nap = now;
        patience->naps++;
        patience->silent_naps = heartbeat == patience->heartbeat ? patience->silent_naps + 1 : 0;
        patience->heartbeat = heartbeat;
    }
    if (state_wanted(state) == WANT_TO_PART || load_relaxed(&session->given_up_at) == state ||
        load_relaxed(&session->channel->is_dismissed) ||
        patience->silent_naps > settings->silent_naps || patience->naps > settings->most_naps) {
        give_up(session);
        return false;
    }
    ring_bell(session->control);
    return true;
}

static void show_ring(const struct writer *writer)
{
    _Atomic uint32_t *used = &writer->session->channel->rings_used;
    uint32_t index = writer - writer->session->writers, before = load_relaxed(used);

    while (before <= index && !atomic_compare_exchange_weak(used, &before, index + 1))
        ;
}

/* Until at most that many words are unread. */
static bool await_reader(struct writer *writer, uint32_t unread)
{
    struct ring *ring = writer->ring;
    struct patience patience = {0};

    while (writer->head - load_acquire(&ring->tail) > unread) {
        /* Again, or a stray write of the program's could have us wait for ever. */
        show_ring(writer);
        store_release(&ring->head, writer->head);
        if (!keep_waiting(writer->session, &patience))
            return false;
        atomic_store(&ring->is_awaited, true);

        uint32_t tail = atomic_load(&ring->tail);

        if (writer->head - tail > unread)
            nap_on(&ring->tail, tail);
    }
    return true;
}

bool make_room(struct writer *writer, uint32_t words)
{
    uint32_t size = writer->mask + 1, stretch = size / WAKES_PER_RING;

    if (words > stretch)
        stretch = words;
    if (!await_reader(writer, size - stretch)) {
        writer->stack.reusable = 0;
        return false;
    }
    if (writer->head - load_relaxed(&writer->ring->tail) >= stretch / 2)
        ring_bell(writer->session->control);
    writer->checkpoint = writer->head + stretch;
    return true;
}

/* A process may always read its own. One that another thread is copying will do as well. */
static void copy_maps(struct channel *channel)
{
    uint32_t version = load_relaxed(&channel->maps_version), size = 0;

    if (version % 2 || load_relaxed(&is_sandboxed) ||
        !atomic_compare_exchange_strong(&channel->maps_version, &version, version + 1))
        return;

    int fd = raw_syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);

    for (long got;
         (got = raw_syscall(SYS_read, fd, channel->maps + size, MAX_MAPS_TEXT - size)) > 0;)
        size += got;
    raw_syscall(SYS_close, fd);
    store_relaxed(&channel->maps_size, size);
    store_release(&channel->maps_version, version + 2);
}

bool ask(struct writer *writer, enum record_type type, uint64_t word)
{
    struct channel *channel = writer->session->channel;
    bool brings_maps = load_relaxed(&channel->wants_maps);

    if (brings_maps)
        copy_maps(channel);
    if (!write_short(writer, type, 0, word) || !await_reader(writer, 0))
        return false;
    if (brings_maps || !load_relaxed(&channel->wants_maps))
        return true;
    copy_maps(channel);
    return write_short(writer, type, 0, word) && await_reader(writer, 0);
}

void ask_in(struct session *session, enum record_type type)
{
    struct writer *writer = writer_take(session);

    if (writer) {
        ask(writer, type, 0);
        writer_put_back(writer);
    }
}

static void read_thread_name(void)
{
    if (!load_relaxed(&is_sandboxed))
        raw_syscall(SYS_prctl, PR_GET_NAME, thread.name);
}

static bool write_thread(struct writer *writer, enum record_type type)
{
    struct draft draft;

    if (!draft_begin(&draft, writer, (union record_header){.type = type}))
        return false;
    draft_add(&draft, thread.tid);
    draft_add(&draft, thread.name[0]);
    draft_add(&draft, thread.name[1]);
    draft_send(&draft, writer);
    return true;
}

static struct writer *try_to_take(struct session *session, uint32_t index)
{
    struct writer *writer = &session->writers[index];

    if (load_relaxed(&writer->is_taken) ||
        atomic_exchange_explicit(&writer->is_taken, true, memory_order_acquire))
        return NULL;
    if (!writer->session) {
        writer->session = session;
        writer->ring = &session->channel->rings[index];
        writer->words = channel_words(session->channel, &session->settings, index);
        writer->rings_used = &session->channel->rings_used;
        writer->mask = session->settings.ring_words - 1;
        show_ring(writer);
    }
    return writer;
}

static struct writer *take_any(struct session *session)
{
    const struct timespec pause = {.tv_nsec = 100000};
    struct patience patience = {0};
    const uint32_t never = 0;

    for (;;) {
        for (uint32_t i = 0; i < session->settings.ring_count; i++) {
            struct writer *writer = try_to_take(session, i);

            if (writer)
                return writer;
        }
        if (!keep_waiting(session, &patience))
            return NULL;
        if (patience.naps > BORROWING_NAPS && thread.is_writing) {
            give_up(session);
            return NULL;
        }
        raw_syscall(SYS_futex, &never, FUTEX_WAIT_PRIVATE, never, &pause);
    }
}

static bool may_own_a_writer(struct session *session)
{
    uint32_t owned = load_relaxed(&session->owned_writers);

    return ++thread.borrowings > BORROWINGS && !thread.writer && !thread.has_ended &&
           owned < session->settings.ring_count / 2 &&
           atomic_compare_exchange_strong(&session->owned_writers, &owned, owned + 1);
}

static const volatile int32_t *find_cpu(const struct session *session)
{
    static const int32_t unknown = -1;

    if (!rseq_offset || !session->settings.counts_cycles)
        return &unknown;
    return (const int32_t *)(thread_pointer() + rseq_offset + offsetof(struct rseq, cpu_id));
}

struct writer *borrow_writer(struct session *session)
{
    struct writer *writer = take_any(session);

    if (!writer)
        return NULL;
    writer->cpu = find_cpu(session);
    if (!thread.tid) {
        read_thread_name();
        thread.tid = raw_syscall(SYS_gettid);
        watch_thread_end();
    }
    if (writer->tid != thread.tid) {
        writer->stack.reusable = 0;
        /* The count stays, so that the next reset clears the slots. */
        writer->cache = (struct stack_cache){.count = writer->cache.count};
        if (!write_thread(writer, RECORD_THREAD)) {
            store_release(&writer->is_taken, false);
            return NULL;
        }
        writer->tid = thread.tid;
    }
    if (may_own_a_writer(session)) {
        thread.is_writing = true;
        signal_fence();
        thread.writer = writer;
    }
    return writer;
}

void send_thread_end(struct session *session)
{
    struct writer *writer = thread.tid ? writer_take(session) : NULL;

    thread.has_ended = true;
    if (!writer)
        return;
    read_thread_name();
    write_thread(writer, RECORD_THREAD_END);
    if (writer == thread.writer) {
        thread.writer = NULL;
        signal_fence();
        thread.is_writing = false;
        atomic_fetch_sub(&session->owned_writers, 1);
    }
    /* The next thread may be given the same id, and another stack. */
    writer->tid = 0;
    writer_put_back(writer);
}
