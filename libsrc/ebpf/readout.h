/* Reads BPF's tables into a tally, in two steps, between which the ring is to be drained. */
#pragma once

#include "account/tally.h"
#include "ebpf/events.h"

struct readout {
    struct event_reader *events;
    struct tally *tally;
    struct error *err;
    int status;
    size_t first_row; /* of the tally's totals that are BPF's */
    struct map rows;  /* by their key in TABLE_TOTALS */
};

void readout_begin(struct readout *readout, struct event_reader *events, struct tally *tally,
                   struct error *err);

/* Fails if either step has. */
int readout_finish(struct readout *readout);
