/*
 * A window's address spaces, or spaces for short. A process has one at a time: fork and exec each
 * begin a new one, with no blocks. The source numbers them from 1; number 0 is the whole kernel.
 */
#pragma once

#include "account/accounting.h"
#include "account/block_table.h"
#include "process/tracker.h"

/* As a wait status: killed, by a signal that the source cannot tell. */
enum {
    UNKNOWN_SIGNAL = 126
};

struct address_space {
    pid_t pid;             /* 0 if it stands for many, after a sweep */
    char name[16];         /* of its program, once it has ended */
    uint64_t since, ended; /* the second is 0 while it lasts */
    bool exited;           /* it ended by exit, not by exec */
    bool began_by_exec;    /* and so with an empty heap */
    bool has_last_scan;    /* it was scanned as it or the window ended, or that loss is counted */
    bool is_root, is_stub; /* as in struct process */
    int64_t first_private; /* its private bytes when first seen, or -1 */
    struct space_share share;
    struct block_table blocks;
};

struct spaces {
    struct tracker *tracker;
    VEC(struct address_space) all; /* by number */
    uint32_t alive, roots_alive;
    uint32_t ended_count;  /* since the latest sweep */
    uint64_t target_ended; /* when the last root exited, or with --follow-children the last of all;
                              or 0 */
    int target_killed;     /* by this signal, or 0 */
    /* Resident memory, as a check on what the window counts. These are as in struct profile. */
    int64_t resident_bytes, resident_peak, resident_growth;
};

enum space_origin {
    SPACE_FOUND, /* the process was there before the window */
    SPACE_FORKED,
    SPACE_EXECUTED,
};

/* A number that was never opened gives a space of no process. The pointer holds until the next. */
static inline struct address_space *spaces_at(struct spaces *spaces, uint32_t number)
{
    if (number >= spaces->all.count)
        vec_grow(&spaces->all, number + 1 - spaces->all.count);
    return &spaces->all.items[number];
}

/* Makes it the space of the tracker's process with that pid, if there is one. */
void spaces_open(struct spaces *spaces, uint32_t number, pid_t pid, enum space_origin origin,
                 uint64_t time);

/* NULL if the space's process is not known. */
struct process_image *spaces_image(struct spaces *spaces, uint32_t number, uint64_t time);

/* Whether it had its blocks at the window's end, or at the target's if that came first. */
bool spaces_held(struct spaces *spaces, uint32_t number);

/* Reads the resident memory of all the tracker's processes. */
void spaces_measure(struct spaces *spaces);

/* Takes a reading from the moment before a space ended, which spaces_measure() may miss. */
void spaces_note_memory(struct spaces *spaces, uint32_t number, const struct proc_memory *memory);
