/* Profiles made by hand or by chance, and views of them as strings. */
#pragma once

#include "views/views.h"

/* An empty profile of one process, "demo" with pid 100, with the kinds heap and mmap. */
struct profile *build_profile(void);

/*
 * Adds a heap stack, written outermost first: "main;load;grow". In a name, "outer@inner" is a
 * location with an inlined function, and "?1f" one with no name at offset 0x1f. A function f lies
 * at src/f.c:7, and calls from f+0x10. The pointer holds until the next stack is added.
 */
struct profile_stack *build_stack(struct profile *profile, const char *names);

/* Adds to the latest stack `count` blocks that are live, and were at the peak. */
struct profile_sample *build_blocks(struct profile *profile, int64_t count, uint64_t size);

/* Both of the above. */
struct profile_sample *build_leak(struct profile *profile, const char *names, int64_t count,
                                  uint64_t size);

/*
 * A profile with recursion, equal stacks, gaps, types and two processes. Those with one `seed` hold
 * the same facts; `shuffle` decides the order of their records.
 */
struct profile *build_random_profile(uint64_t seed, uint64_t shuffle);

/* What a view wrote, or else its error. */
struct shown {
    char *out, *warnings;
    struct error err;
};

void shown_deinit(struct shown *shown);
#define AUTO_SHOWN CLEANUP(shown_deinit) struct shown

/* `view` is "report", an export's format, "layout TYPE" or a table's name. */
struct shown show_view(const struct profile *profile, const char *view,
                       const struct view_options *options);

#define SHOW(profile, view, ...) show_view(profile, view, &(struct view_options){__VA_ARGS__})
#define ONE(text) ((struct text_list){(const char *[]){text}, 1})
