/* The processes that we follow, and their images. A source tells it of their changes. */
#pragma once

#include "base/units.h"
#include "process/change.h"
#include "process/process_image.h"

struct process {
    pid_t pid;
    int pidfd;      /* -1 if it was gone already, or if someone else reports its exit */
    uint64_t since; /* earlier changes are in its image already */
    pid_t parent;   /* if we saw its fork */
    struct process_image *image;
    bool is_stub;    /* a launched command before its exec */
    bool is_root;    /* one that the user named */
    bool exiting;    /* it has exited, but changes of its may still be on their way */
    int wait_status; /* of a launched command that is `exiting` */

    uint32_t space; /* in the open window; 0 if it has none yet */
};

struct tracker {
    struct binary_cache *binaries;
    bool follow_children;
    pid_t held;   /* one that has been stopped since its exec or birth, and so has missed nothing */
    int exits_fd; /* readable when a process has exited */
    VEC(struct process) processes;
    struct map images; /* pid: its latest */
};

int tracker_init(struct tracker *tracker, struct binary_cache *binaries, struct error *err);
void tracker_deinit(struct tracker *tracker);

/* Pointers to processes hold until one is added or removed. */
struct process *tracker_add(struct tracker *tracker, pid_t pid, bool watch_exit, struct error *err);
struct process *tracker_find(const struct tracker *tracker, pid_t pid);

/* With an image that has no code yet. */
struct process *tracker_add_unread(struct tracker *tracker, pid_t pid, uint64_t time);

/* Adds the code in the process's memory map, or in a `copy` of that. 0, or -1 with errno. */
int tracker_scan(struct tracker *tracker, struct process_image *image, uint64_t time, FILE *copy);

/* Reads all the images anew, and adds descendants, for when no source has been reporting. */
void tracker_rescan(struct tracker *tracker);

/* With follow_children, adds those that were born before we watched. */
void tracker_add_descendants(struct tracker *tracker);

/* Whether some process lives on without one. */
bool tracker_lacks_a_main_thread(const struct tracker *tracker);

/* To each process whose exit the tracker watches. */
void tracker_signal(const struct tracker *tracker, int signal);

/* Gives the process that it concerns, or NULL. */
struct process *tracker_apply(struct tracker *tracker, const struct change *change);

/* Sets `exiting` where it has become true. */
void tracker_notice_exits(struct tracker *tracker);
void tracker_remove(struct tracker *tracker, pid_t pid);

/* NULL if we did not follow the process then. */
struct process_image *tracker_image(const struct tracker *tracker, pid_t pid, uint64_t time);

/* Forgets all that is past. */
void tracker_prune(struct tracker *tracker);
