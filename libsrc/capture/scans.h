/* Scans of a capture's processes, joined to its window. Only the files of this folder see it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "account/raw_profile.h"
#include "heap/scan.h"

struct capture;

struct process_scan {
    struct scan *scan;
    uint32_t space;            /* in the window that was open; 0 if none was */
    VEC(uint64_t) sample_keys; /* for each group of known blocks, as in struct raw_profile */
    atomic_uint *pins; /* the count of scans that use the account's numbers, if this is one */

    /* Set for each profile that it goes into. */
    bool counts_as_live;
};

typedef VEC(struct process_scan) scan_list;

/* Once a raw profile has taken over the numbers that these refer to. */
void scan_list_unpin(const scan_list *scans);
void scan_list_deinit(scan_list *scans);

struct scans {
    pthread_mutex_t lock; /* over the scanner. It is taken before the capture's */
    struct scanner *scanner;
    atomic_uint pins; /* a sweep would change the numbers of spaces and stacks, so it waits for 0 */

    /* The thread that scans when the target asks for it. Under the capture's lock. */
    pthread_t thread;
    pthread_cond_t has_work;
    bool is_running;
    pid_list exiting; /* those that wait for their scan */
};

void scans_init(struct scans *scans);
void scans_deinit(struct scans *scans);

/* These need the capture's lock. */

/* Under --scan, starts the thread if it does not run yet. */
int scans_start(struct capture *capture, struct error *err);

/* Under --scan, counts the processes that have ended unscanned. */
void scans_count_losses(struct capture *capture);

/* The window's own scans and the fresh ones, as a list that borrows them. */
scan_list scans_for_profile(struct capture *capture, const scan_list *fresh,
                            struct profile *profile);

/* These must be called without it. */

void scans_stop(struct capture *capture);

/* Scans the processes that run, for the window's end under --scan. A failure is a loss. */
void scans_end_window(struct capture *capture);

/* Scans them for the `scan` command. */
int scans_take(struct capture *capture, scan_list *scans, struct progress *progress,
               struct error *err);

/* Adds scans to a raw profile that has been named. */
void scans_export(const scan_list *scans, struct raw_profile *raw);

/* A launch's callback, for a process whose threads have all stopped at their exit. */
void scans_catch_exit(pid_t pid, void *capture);

/* A source's, with the capture's lock: the process waits until it is told to go on. */
bool scans_request_exit(pid_t pid, void *capture);
