/*
 * The account of mmap, mremap and munmap. It is kept here and not in BPF, since one call may cut or
 * cover any number of earlier ones. It has the form that BPF's has, and shares its arrays.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "capture/tables.h"

struct mapped_block {
    uint64_t address, size, born;
    uint32_t space;
    uint32_t totals, slot, cpu;
    uint32_t pieces;
    uint64_t listed; /* the last visit that has counted it */
};

/* What is left of a block, or a part of that. */
struct mapped_piece {
    uint32_t space;
    uint64_t start, end;
    struct mapped_block *block;
};

struct mapping_account {
    struct tables *tables;
    void *pieces;              /* a tsearch tree */
    VEC(struct totals) totals; /* `stack` is an index into the stack store */
    struct map totals_by_key, sizes_by_stack;
    struct map latest; /* thread slot: its latest block, until that is freed */
    struct gauge gauges[GAUGES];
    VEC(struct space_share) shares; /* by space */
    VEC(struct subtotal) pointers;
    struct map pointers_by_address;
    uint64_t visits;
};

void mapping_account_deinit(struct mapping_account *account);

/*
 * `stack` is an index into the stack store, or negative if the new range is not counted. Gives the
 * counted bytes that the call has unmapped.
 */
int64_t mapping_account_apply(struct mapping_account *account, const struct mapping_event *event,
                              int64_t stack);

/* At exec or exit. */
void mapping_account_end(struct mapping_account *account, uint32_t space);
struct space_share *mapping_account_share(struct mapping_account *account, uint32_t space);

/* `first` is true for one piece of each block. */
void mapping_account_each(struct mapping_account *account,
                          void (*visit)(const struct mapped_piece *piece, bool first,
                                        void *context),
                          void *context);
