/* What the scans of the chosen processes say about the resident size. Texts are safe to show. */
#pragma once

#include "views/model/selection.h"

/* Fails unless the profile has a scan, and the options choose nothing but processes. */
int selection_check_scan(const struct selection *selection, struct error *err);

struct part_sum {
    int64_t resident, swapped, releasable;
};

/* The regions that have one name: an arena's used and free heap, or the mappings of a file. */
struct named_region {
    char *name;
    struct part_sum parts[PART_COUNT];
    int64_t resident;
};

typedef VEC(struct named_region) region_list; /* the largest first */

struct resident_parts {
    struct part_sum parts[PART_COUNT], total;
    region_list arenas, files; /* the files with shared memory, and with the libraries' globals */
    uint32_t threads;
    char *unwalked; /* an allocator whose used and free heap are not known, or NULL */
};

struct resident_parts resident_parts_of(const struct selection *selection);
void resident_parts_deinit(struct resident_parts *parts);
#define AUTO_RESIDENT_PARTS CLEANUP(resident_parts_deinit)

/* For the summary: which heaps were read, and when. NULL if none was; the caller frees it. */
char *describe_scans(const struct selection *selection);
