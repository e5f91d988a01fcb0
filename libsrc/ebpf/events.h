/* Takes the events of BPF's ring into a window's account. */
#pragma once

#include "account/account.h"
#include "ebpf/code_ranges.h"
#include "ebpf/feed.h"
#include "ebpf/kmem/page_names.h"
#include "ebpf/python_events.h"
#include "ebpf/uprobes/coverage.h"
#include "source/relayed.h"

struct event_reader {
    struct account *account;
    struct tables *tables;
    struct coverage *coverage;
    struct code_ranges *ranges;
    const struct page_names *page_names;
    relayed_list *relayed; /* NULL unless the source relays */

    struct map copies; /* an id: the struct stack_reader * with its pieces, until the stack comes */
    struct piece_cache pieces;
    struct python_events python;
    size_t finished_copies;
    int64_t dead_blocks; /* in BPF's table, of spaces that have ended */
};

void events_deinit(struct event_reader *reader);

/* Each batch goes through both, in this order. */
void events_take_new_spaces(struct event_reader *reader, const struct batch *batch);
void events_take_rest(struct event_reader *reader, const struct batch *batch);

/* The index into the account's store. An id whose frames never came gives that of a lost stack. */
uint32_t events_find_stack(struct event_reader *reader, uint64_t id, enum memory_kind kind);

/* Takes the blocks of the spaces that have ended out of BPF's table. */
void events_purge_blocks(struct event_reader *reader);
