#include "ebpf/feed.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/map.h"
#include "base/thread.h"
#include "ebpf/running_kernel.h"

enum {
    MAX_QUEUED_WORDS = (512 << 20) / 8,
    RING_PERIOD_MS = 50,
    /* So that a ring that refills as fast as it is read does not keep the lock. */
    WORDS_PER_DRAIN = (64 << 20) / 8,
    PIECE_SLOTS = 4096,
    STACK_BITS = 23,
};

void piece_cache_deinit(struct piece_cache *cache)
{
    free(TAKE(cache->slots));
}

/* The pieces of one stack lie in a row, so they never push each other out. */
static struct stack_piece *slot_of(struct piece_cache *cache, uint64_t address)
{
    cache->slots = cache->slots ?: xcalloc(PIECE_SLOTS, sizeof(*cache->slots));
    return &cache->slots[(hash_number(address >> STACK_BITS) + address / PIECE_SIZE) % PIECE_SLOTS];
}

bool piece_cache_put(struct piece_cache *cache, const struct piece_event *piece)
{
    struct stack_piece *slot = slot_of(cache, piece->address);

    if (slot->address == piece->address && memcmp(slot->bytes, piece->bytes, PIECE_SIZE) == 0)
        return false;
    slot->address = piece->address;
    memcpy(slot->bytes, piece->bytes, PIECE_SIZE);
    return true;
}

const struct stack_piece *piece_cache_get(struct piece_cache *cache, uint64_t address)
{
    return slot_of(cache, address);
}

static size_t words_for(size_t size)
{
    return (size + 7) / 8;
}

static int queue_event(void *context, void *event, size_t size)
{
    struct feed *feed = context;
    size_t before = feed->waiting.events.count;
    bool repeats =
        ((struct event *)event)->type == EVENT_PIECE && !piece_cache_put(&feed->pieces, event);

    if (repeats)
        size = offsetof(struct piece_event, bytes);

    uint64_t *words = vec_grow(&feed->waiting.events, 1 + words_for(size));

    words[0] = size;
    memcpy(words + 1, event, size);
    if (repeats)
        ((struct event *)(words + 1))->type = EVENT_SAME_PIECE;
    return before / WORDS_PER_DRAIN == feed->waiting.events.count / WORDS_PER_DRAIN ? 0 : -1;
}

static bool wants_events(const struct feed *feed)
{
    return feed->ring && !feed->paused && feed->waiting.events.count < MAX_QUEUED_WORDS;
}

static void *read_on(void *context)
{
    struct feed *feed = context;
    struct epoll_event ready[8];

    thread_run_first();
    for (int timeout = 0; eventfd_read(feed->stop_fd, &(eventfd_t){0});) {
        epoll_wait(feed->epoll, ready, ARRAY_SIZE(ready), timeout);

        LOCKED(&feed->lock);
        if (wants_events(feed))
            ring_buffer__consume(feed->ring);
        sideband_drain(&feed->sideband, &feed->waiting.changes);
        if (feed->waiting.events.count || feed->waiting.changes.count)
            wake_up(feed->wake_fd);
        timeout = feed->ring ? RING_PERIOD_MS : 10 * RING_PERIOD_MS;
    }
    return NULL;
}

/* By edge, since a ring that we leave alone stays readable. */
static int watch(struct feed *feed, int fd)
{
    return epoll_ctl(feed->epoll, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

int feed_init(struct feed *feed, int wake_fd, bool with_sideband, struct error *err)
{
    *feed = (struct feed){
        .wake_fd = wake_fd,
        .stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (feed->stop_fd < 0 || feed->epoll < 0 || watch(feed, feed->stop_fd))
        return fail_in_kernel(err, "wait for events");
    if (with_sideband && sideband_init(&feed->sideband, err))
        return -1;
    vec_each (buffer, &feed->sideband.buffers)
        watch(feed, buffer->fd);
    if (thread_start(&feed->thread, read_on, feed))
        return fail_in_kernel(err, "start a thread");
    feed->started = true;
    return 0;
}

void feed_deinit(struct feed *feed)
{
    if (feed->started) {
        wake_up(feed->stop_fd);
        pthread_join(feed->thread, NULL);
    }
    ring_buffer__free(feed->ring);
    sideband_deinit(&feed->sideband);
    batch_deinit(&feed->waiting);
    piece_cache_deinit(&feed->pieces);

    close_pointer(&feed->stop_fd);
    close_pointer(&feed->epoll);
}

int feed_set_ring(struct feed *feed, int ring_fd, struct error *err)
{
    LOCKED(&feed->lock);
    ring_buffer__free(TAKE(feed->ring));
    vec_deinit(&feed->waiting.events);
    piece_cache_deinit(&feed->pieces);
    feed->paused = false;
    if (ring_fd < 0)
        return 0;
    feed->ring = ring_buffer__new(ring_fd, queue_event, feed, NULL);
    return !feed->ring || watch(feed, ring_fd) ? fail_in_kernel(err, "map the ring of events") : 0;
}

void feed_pause(struct feed *feed, bool paused)
{
    LOCKED(&feed->lock);
    feed->paused = paused;
}

static int compare_changes(const void *a, const void *b)
{
    return COMPARE(((const struct change *)a)->time, ((const struct change *)b)->time);
}

void feed_take(struct feed *feed, struct batch *batch)
{
    LOCKED(&feed->lock);
    if (wants_events(feed))
        ring_buffer__consume(feed->ring);

    /* A later change may have a cause that lies in a buffer which we have passed already. */
    uint64_t now = kernel_now();

    sideband_drain(&feed->sideband, &feed->waiting.changes);
    *batch = feed->waiting;
    feed->waiting = (struct batch){0};
    vec_sort(&batch->changes, compare_changes);
    while (batch->changes.count && vec_last(&batch->changes)->time > now)
        vec_push(&feed->waiting.changes, batch->changes.items[--batch->changes.count]);
    if (feed->waiting.changes.count)
        wake_up(feed->wake_fd);
}

void batch_deinit(struct batch *batch)
{
    vec_each (change, &batch->changes)
        free(change->text);
    vec_deinit(&batch->changes);
    vec_deinit(&batch->events);
}

const struct event *batch_next_event(const struct batch *batch, const struct event *after)
{
    const uint64_t *words = (const uint64_t *)after;
    size_t next = after ? words - batch->events.items + words_for(words[-1]) : 0;

    return next < batch->events.count ? (const struct event *)(batch->events.items + next + 1)
                                      : NULL;
}
