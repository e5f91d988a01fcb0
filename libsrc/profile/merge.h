/*
 * Copies records from any number of profiles into one, where equal records become one. Code is
 * equal if it lies at the same place in the same file, wherever a process had mapped that.
 */
#pragma once

#include "profile/file/schema.h"

struct profile_merger {
    struct profile *to; /* the caller's; it starts empty */
    const struct profile *from;
    uint32_t *texts, *locations, *modules; /* by index in `from`: 1 + that in `to`, or 0 */

    struct merged_table {
        struct pool contents;   /* of each run of rows that was added */
        VEC(uint32_t) first_of; /* by id in that pool: its first row */
    } tables[STORED_COUNT];
    VEC(uint64_t) key;
    VEC(uint32_t) stack;
};

/* Sets the profile that the indexes given below belong to. It must last while they are used. */
void merge_begin(struct profile_merger *merger, const struct profile *from);
void merge_deinit(struct profile_merger *merger);
#define AUTO_MERGER CLEANUP(merge_deinit)

/* Sets all that `to` has outside its tables. */
void merge_head(struct profile_merger *merger);

/* Adds a row, though there be an equal one. Its texts are translated, and its indexes are not. */
void merge_append(struct profile_merger *merger, enum stored_table table, const void *row);

/* Each of the rest gives an index in `to`. A `process` or a `stack` in a sample is one too. */
text_id merge_text(struct profile_merger *merger, text_id text);
uint32_t merge_process(struct profile_merger *merger, struct profile_process process);
uint32_t merge_stack(struct profile_merger *merger, uint32_t index, uint32_t process);

/* These two find the row that `like` belongs in, and add nothing to its amounts. */
uint32_t merge_sample(struct profile_merger *merger, const struct profile_sample *like);
uint32_t merge_thread(struct profile_merger *merger, const struct profile_thread *like);
