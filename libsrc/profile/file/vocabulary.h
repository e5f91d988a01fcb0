/* What the sample types, labels and comments of pprof's part mean, to its writer and reader. */
#pragma once

#include "base/error.h"
#include "profile/metric.h"

struct sample_type {
    const char *name, *unit;
    size_t offset;   /* in struct metrics */
    uint32_t supply; /* what a profile with this type does not lack */
};

/* Only the kernel's profiles have the types past the first PROCESS_SAMPLE_TYPES. */
enum {
    GO_SAMPLE_TYPES = 4,
    PROCESS_SAMPLE_TYPES = METRIC_COUNT,
    SAMPLE_TYPES = METRIC_COUNT + 2
};

struct sample_type sample_type_at(size_t index);

static inline int64_t *sample_type_value(const struct sample_type *type, struct metrics *metrics)
{
    return (int64_t *)((char *)metrics + type->offset);
}

/* Each kind has sample types of its own, so that no reader adds slab objects to their pages. */
extern const char *const sample_type_prefixes[KIND_COUNT];

/* Knows other tools' names too. One with no prefix is the heap's. An unknown type has no name. */
struct sample_type sample_type_find(const char *name, const char *unit, enum memory_kind *kind);

enum label {
    LABEL_HOST,
    LABEL_SERVICE,
    LABEL_PROCESS,
    LABEL_CACHE,
    LABEL_GFP,
    LABEL_MIGRATE_TYPE,
    LABEL_TYPE,
    LABEL_TYPE_WRAPPER,
    LABEL_TYPE_EVIDENCE,
    FIRST_NUMBER_LABEL,
    LABEL_PID = FIRST_NUMBER_LABEL,
    LABEL_ORDER,
    FIRST_SIZE_LABEL,
    LABEL_BYTES = FIRST_SIZE_LABEL, /* of one block, as in Go's profiles; or else the next two */
    LABEL_MIN_BYTES,
    LABEL_MAX_BYTES,
    LABEL_TYPE_SIZE,
    LABEL_TYPE_STRIDE,
    LABEL_TYPE_HEADER,
    LABEL_COUNT
};

extern const char *const label_names[LABEL_COUNT];

/* A comment that pprof hides, but keeps in a merge: losses, filters and the like, as JSON. */
char *note_compose(const struct profile *profile);

/* Adds what the comment says, if it is such a note, to what the profile has. */
int note_apply(struct profile *profile, const char *comment, struct error *err);
