/* A thread that only empties the kernel's buffers, so that they do not fill while we work. */
#pragma once

#include <pthread.h>

#include "capture/piece_cache.h"
#include "process/sideband.h"

/* Events of the ring, each after a word that gives its size. */
typedef VEC(uint64_t) event_queue;

struct batch {
    change_list changes; /* in order, and with all that came before any of the events */
    event_queue events;
};

struct feed {
    int bell; /* rung when there is something to take */
    int epoll, stop_bell;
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
int feed_init(struct feed *feed, bool with_sideband, struct error *err);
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
