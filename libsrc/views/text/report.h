/* What the views of `report` share. */
#pragma once

#include "views/model/call_tree.h"
#include "views/text/page.h"

/* A large tree shows each name many times. */
struct fitted_names {
    struct map by_frame_and_room; /* gives a width and an id in `texts` */
    struct pool texts;
};

struct report {
    struct page page;
    const struct stack_set *set;
    enum metric metric;
    struct fitted_names *names;
    int64_t whole;                             /* what shares are shares of */
    int64_t threshold;                         /* the least weight that gets a line; at least 1 */
    int share_width, bytes_width, count_width; /* 0 for a column that is not shown */
    int indirect_width;                        /* the part of a leak that is indirect */
};

/* One row's share, bytes and count, or their titles, with the space after them. */
void report_numbers(const struct report *report, struct amount amount);
void report_metrics(const struct report *report, const struct metrics *metrics);
void report_titles(const struct report *report, const char *share);
size_t report_numbers_width(const struct report *report);

struct fitted_name {
    const char *text;
    size_t width;
};

/* A frame's name within `room` columns. */
struct fitted_name report_frame_name(const struct report *report, uint32_t frame, size_t room);
enum ink report_frame_ink(const struct report *report, uint32_t frame);

/* The length of "module" if the frame is called module+0xoff, else 0. */
size_t frame_nameless_prefix(const struct view_frame *frame);

void report_tree(const struct report *report);
void report_flat(const struct report *wide);
void report_stacks(const struct report *report);
