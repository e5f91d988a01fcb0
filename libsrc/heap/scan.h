/*
 * A scan of one process's heap: which blocks are lost, what holds the others, and what the resident
 * size is made of. It has three steps, of which only the first stops the process:
 *
 *     scan_read()      copies what is needed out of the process
 *     scan_analyse()   works out the answers, and drops the copy
 *     scan_export()    adds them to a profile
 *
 * Nothing is written to the process, and none of its untouched pages is made resident.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/progress.h"
#include "profile/profile.h"

/* Keeps what it has read of ELF files from one scan to the next. For one thread at a time. */
struct scanner;

struct scanner *scanner_create(void);
void scanner_destroy(struct scanner *scanner);

struct scan_request {
    pid_t pid;
    uint64_t max_pause_ns;
    bool at_exit;
    bool
        is_traced; /* by the calling thread, which then finds the threads' stops to be waited for */
    struct progress *progress; /* may be NULL */

    /* Called once, while the process is stopped and after it has been read. May be NULL. */
    int (*while_stopped)(void *context, struct error *err);
    void *context;
};

struct scan;

/* The process runs on, whatever the result. The scanner must outlive scan_analyse(). */
struct scan *scan_read(struct scanner *scanner, const struct scan_request *request,
                       struct error *err);
void scan_destroy(struct scan *scan);

/* A live block that a window has seen allocated. */
struct known_block {
    uint64_t address, size;
    uint32_t group; /* the caller's number for the blocks that are added up together */
    uint32_t site;  /* its number for where they were allocated */
};

typedef VEC(struct known_block) known_list;

/*
 * `known` is NULL if there was no window. It gets sorted. `knows_all` says that the window has seen
 * the process from its start.
 */
int scan_analyse(struct scan *scan, known_list *known, bool knows_all, struct progress *progress,
                 struct error *err);

struct scan_target {
    struct profile *profile; /* its locations and its samples' types are named already */
    uint32_t process;
    bool is_past; /* it has exited, and `live` leaves it out: only what it left and lost counts */

    /* The sample of a group of known blocks; UINT32_MAX if the profile has none. May be NULL. */
    uint32_t (*sample_of)(uint32_t group, void *context);
    void *context;
};

/* Takes out of one of the process's samples the amounts that scan_export() will put in anew. */
void scan_clear_sample(const struct scan *scan, struct profile_sample *sample);

/*
 * Adds the scan's metrics to the samples of the known blocks, the other blocks under [untraced],
 * and the regions and the holders.
 */
void scan_export(const struct scan *scan, const struct scan_target *target);

/* Gives the index of a new process in the profile: the scanned one. */
uint32_t scan_add_process(const struct scan *scan, struct profile *profile);

/* A profile of nothing but scans, for processes that have no window. */
struct profile *scan_profile_create(void);
void scan_profile_add(struct profile *profile, const struct scan *scan);

/* All of the above, for one process after the other. */
struct profile *scan_processes(const pid_t *pids, size_t count, uint64_t max_pause_ns,
                               struct progress *progress, struct error *err);
