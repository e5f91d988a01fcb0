/* BPF's part in a sweep (account/sweep.h): takes out of its tables what can no longer change. */
#pragma once

#include "ebpf/events.h"

/* Gives every stack a new id, so that the totals of the old ones can only fall. Drain after it. */
void table_sweep_renew_ids(struct tables *tables);

void table_sweep(struct event_reader *reader);

/* Gives BPF the numbers that a sweep has freed. */
void table_sweep_recycle(struct event_reader *reader);
