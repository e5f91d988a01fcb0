#include "account/spaces.h"

#include <sys/param.h>

void spaces_open(struct spaces *spaces, uint32_t number, pid_t pid, enum space_origin origin,
                 uint64_t time)
{
    struct address_space *space = spaces_at(spaces, number);
    struct process *process = tracker_find(spaces->tracker, pid);

    spaces->alive++;
    space->pid = pid;
    space->since = time;
    space->began_by_exec = origin == SPACE_EXECUTED;
    space->has_last_scan = false;
    space->first_private = origin == SPACE_EXECUTED ? 0 : -1;
    if (!process)
        return;
    process->space = number;
    space->is_root = process->is_root;
    space->is_stub = process->is_stub;
    spaces->roots_alive += process->is_root && origin == SPACE_FOUND;
}

struct process_image *spaces_image(struct spaces *spaces, uint32_t number, uint64_t time)
{
    pid_t pid = spaces_at(spaces, number)->pid;

    return pid ? tracker_image(spaces->tracker, pid, time) : NULL;
}

bool spaces_held(struct spaces *spaces, uint32_t number)
{
    const struct address_space *space = spaces_at(spaces, number);

    return !space->ended ||
           (space->exited && spaces->target_ended && space->ended >= spaces->target_ended);
}

void spaces_note_memory(struct spaces *spaces, uint32_t number, const struct proc_memory *memory)
{
    struct address_space *space = spaces_at(spaces, number);

    if (space->is_stub)
        return;
    if (space->first_private < 0)
        space->first_private = memory->private;
    if (space->is_root && spaces->tracker->processes.count == 1)
        spaces->resident_bytes = memory->resident;
    spaces->resident_growth = MAX(spaces->resident_growth, memory->private - space->first_private);
    spaces->resident_peak = MAX(spaces->resident_peak, MAX(memory->highest, memory->resident));
}

void spaces_measure(struct spaces *spaces)
{
    struct proc_memory memory;
    int64_t sum = 0;

    vec_each (process, &spaces->tracker->processes) {
        if (process->space && !process->is_stub && proc_memory(process->pid, &memory)) {
            spaces_note_memory(spaces, process->space, &memory);
            sum += memory.resident;
        }
    }
    spaces->resident_bytes = sum ?: spaces->resident_bytes;
    spaces->resident_peak = MAX(spaces->resident_peak, sum);
}
