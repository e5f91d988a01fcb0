/* The resident size of a window's processes, as a check on what the window counts. */
#pragma once

#include "base/map.h"
#include "process/procfs.h"

/* All zeros is an empty one. */
struct resident {
    int64_t bytes;  /* of all the processes, when last seen */
    int64_t peak;   /* the highest such sum, and no less than any one process's own mark */
    int64_t growth; /* the most that one process's private memory has grown */
    struct map first_private; /* address space: its private bytes when the window first saw it */
};

void resident_deinit(struct resident *resident);

/* For an address space that began empty, by exec. */
void resident_note_exec(struct resident *resident, uint32_t space);
void resident_note(struct resident *resident, uint32_t space, const struct proc_memory *memory);
void resident_note_sum(struct resident *resident, int64_t bytes);
