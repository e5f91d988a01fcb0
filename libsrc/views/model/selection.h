/* The part of a profile that the options choose. Every view starts here. */
#pragma once

#include "views/model/trim.h"

struct selection {
    const struct profile *profile; /* these two must outlive the selection */
    const struct view_options *options;
    enum memory_kind kind;
    struct metrics totals[KIND_COUNT]; /* of what passes the filters */
    struct metrics left_out;           /* of this kind, by --focus, --from, --ignore, --process */
    struct metrics suppressed;         /* of this kind */
    bool found_focus;                  /* --focus matched some frame */
    bool found_root;                   /* so did --from */
    bool names_calls; /* --lines was given, so each call in a nameless function is a frame */
    struct trim *trim;

    bool *passes;                     /* for each stack, of whatever kind */
    bool *process_passes;             /* for each process */
    struct amount *live;              /* for each sample, with --older or --when; else NULL */
    uint64_t when_ns;                 /* with --when: the moment that was nearest */
    struct metrics *suppressed_parts; /* for each sample, if suppressions take only some blocks */
};

struct selection *selection_create(const struct profile *profile,
                                   const struct view_options *options, struct error *err);
void selection_destroy(struct selection *selection);
void selection_destroy_pointer(struct selection **selection);
#define AUTO_SELECTION CLEANUP(selection_destroy_pointer)

static inline bool selection_has_stack(const struct selection *selection, uint32_t stack)
{
    return selection->passes[stack] &&
           selection->profile->stacks.items[stack].kind == selection->kind;
}

/* The metrics of one of the profile's samples, with --older or --when applied. */
struct metrics selection_metrics(const struct selection *selection,
                                 const struct profile_sample *sample);
