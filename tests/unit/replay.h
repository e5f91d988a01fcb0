/* A source that is fed from a list of events, so that windows are tested with no kernel or root. */
#pragma once

#include "account/losses.h"
#include "process/capture_options.h"

#include <sys/types.h>

struct replayed {
    enum {
        REPLAY_END,
        REPLAY_MALLOC,
        REPLAY_FREE,
        REPLAY_MMAP,
        REPLAY_MUNMAP,
        REPLAY_FORK,  /* begins the space */
        REPLAY_EXEC,  /* ends the space, and begins number `size` */
        REPLAY_EXIT,  /* with the wait status `size` */
        REPLAY_ENTER, /* the target enters `function` */
        REPLAY_LOSE,  /* once, the loss `size` */
    } what;
    uint64_t address, size;
    void (*site)(void); /* a function of the test's, as the whole stack; NULL for a lost one */
    uint32_t space;     /* 0 for the target's first, which is number 1 */
    uint32_t thread;
    uint64_t ago_ns; /* for REPLAY_MUNMAP, since the call began; for the others, since it ended */
    const char *function;
};

/* Makes these options use the source. Gives an idle copy of this program, as the target. */
pid_t replay_begin(struct capture_options *options);
void replay_end(pid_t target);

/* The events, up to REPLAY_END, happen now. */
void replay_events(const struct replayed *events);
#define REPLAY(...) replay_events((const struct replayed[]){__VA_ARGS__, {0}})
