/* The feed: a thread that only moves BPF's ring and perf's buffers into memory, so that they do not
 * fill while we work. */
#pragma once

#include <pthread.h>

#include "ebpf/prog/shared.h"
#include "ebpf/sideband.h"
#include "unwind/walk.h"

/*
 * The latest piece of stack seen at each of some addresses. A burst of copies repeats the outer
 * part of a stack, faster than new memory can take it. So the feed drops the bytes of a piece that
 * its cache has, and the reader of events, whose cache sees the same pieces in the same order, puts
 * them back. All zeros is an empty one.
 */
struct piece_cache {
    struct stack_piece *slots;
};

void piece_cache_deinit(struct piece_cache *cache);

/* False if it had the piece already. */
bool piece_cache_put(struct piece_cache *cache, const struct piece_event *piece);

/* What was last put for the address. */
const struct stack_piece *piece_cache_get(struct piece_cache *cache, uint64_t address);

/* Events of the ring, each after a word that gives its size. */
typedef VEC(uint64_t) event_queue;

struct batch {
    change_list changes; /* in order, and with all that came before any of the events */
    event_queue events;
};

struct feed {
    int wake_fd; /* the caller's, woken when there is something to take */
    int epoll, stop_fd;
    bool started;
    pthread_t thread;
    pthread_mutex_t lock;
    struct sideband sideband;
    struct ring_buffer *ring;
    struct batch waiting;
    struct piece_cache pieces;
    bool paused;
};

/* Deinit it even if this fails. */
int feed_init(struct feed *feed, int wake_fd, bool with_sideband, struct error *err);
void feed_deinit(struct feed *feed);

/* -1 for none. Events of the ring before are dropped. */
int feed_set_ring(struct feed *feed, int ring_fd, struct error *err);

/* While paused, the ring is left to fill, and BPF counts what it cannot send. */
void feed_pause(struct feed *feed, bool paused);

/* All that has happened up to now. */
void feed_take(struct feed *feed, struct batch *batch);
void batch_deinit(struct batch *batch);

/* Start with NULL. Gives NULL after the last. */
const struct event *batch_next_event(const struct batch *batch, const struct event *after);
