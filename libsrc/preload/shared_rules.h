/*
 * The unwind rules that one process has been given. It asks by address, and gets the rows around
 * that address, so a small program that links a large library pays for little of it.
 */
#pragma once

#include "preload/protocol.h"
#include "process/process_image.h"

struct shared_range {
    uint64_t start, end;
    bool is_code;
    const struct binary *binary;
    uint64_t bias;
};

struct shared_rules {
    struct channel *channel;
    struct settings settings;
    VEC(struct shared_range) ranges; /* our own copy, since the channel's is not to be trusted */
    uint32_t version, rows_used;
};

void shared_rules_deinit(struct shared_rules *shared);

/* `mapping` holds the place. */
void shared_rules_add(struct shared_rules *shared, const struct mapping *mapping,
                      const struct rules *rules, uint64_t place);

/* Says that there is no code from `start` to `end`. */
void shared_rules_add_gap(struct shared_rules *shared, uint64_t start, uint64_t end);

/* Takes all back if any range is at odds with the image, and says whether it did. */
bool shared_rules_check(struct shared_rules *shared, const struct process_image *image);
