/* A tally: a plain copy of what a window has added up, from the account and from the source. */
#pragma once

#include "account/account.h"

struct tally_totals {
    struct totals totals; /* `stack` is an index into the account's store */
    bool is_listed;       /* its blocks have been given to tally_add_block() */
    struct sum listed, old_enough;
};

struct tally_thread {
    uint32_t slot, gauge;
    struct subtotal subtotal;
};

struct tally_request {
    bool blocks, ends_period, held; /* these four are as in struct snapshot_request */
    uint64_t min_age_ns;
    bool only_totals; /* for the history, which needs a copy of the source's totals alone */
};

struct tally {
    struct tally_request request;
    uint64_t time;
    uint64_t cpu_ns; /* thread_cpu_ns() when reading began */
    uint64_t
        without_frames; /* live blocks whose stack is still in a ring that cannot be read now */
    struct gauge gauges[GAUGES];
    VEC(struct tally_totals) totals;
    VEC(struct tally_thread) threads; /* a thread has a row for each gauge that it has used */
    VEC(struct pointer_account) pointers;
    VEC(struct profile_block) blocks; /* their `sample` is an index into `totals` */
};

/* Copies the account. It comes before the source's read(), which ends the period of its own gauges
 * too. */
void tally_init(struct tally *tally, struct account *account, struct tally_request request);
void tally_deinit(struct tally *tally);

/* False if the totals are the whole answer, since the latest block of all is old enough. */
bool tally_needs_blocks(const struct tally *tally, const struct gauge gauges[GAUGES]);

void tally_add_block(struct tally *tally, struct profile_block block, uint64_t born);
void tally_add_thread(struct tally *tally, uint32_t slot, uint32_t gauge,
                      const struct subtotal *subtotal);

/* Gives the account's history a moment: what the tally says is held. */
void tally_add_to_history(const struct tally *tally, struct account *account);
