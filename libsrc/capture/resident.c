#include "capture/resident.h"

#include <sys/param.h>

void resident_deinit(struct resident *resident)
{
    map_deinit(&resident->first_private);
}

void resident_note_exec(struct resident *resident, uint32_t space)
{
    *map_insert(&resident->first_private, space, NULL) = 0;
}

void resident_note(struct resident *resident, uint32_t space, const struct proc_memory *memory)
{
    bool added;
    uint64_t *first = map_insert(&resident->first_private, space, &added);

    if (added)
        *first = memory->private;
    resident->growth = MAX(resident->growth, memory->private - (int64_t)*first);
    resident->peak = MAX(resident->peak, MAX(memory->highest, memory->resident));
}

void resident_note_sum(struct resident *resident, int64_t bytes)
{
    resident->bytes = bytes ?: resident->bytes;
    resident->peak = MAX(resident->peak, bytes);
}
