/* What /proc says about a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"

typedef VEC(pid_t) pid_list;

/* A line of /proc/PID/maps. */
struct region {
    uint64_t start, end, offset;
    uint64_t device, inode;
    const char *path; /* as the kernel gives it */
    bool is_code;
};

void proc_threads(pid_t pid, pid_list *threads);

/* The main thread, or if it has exited another one; 0 if none is left. */
pid_t proc_live_thread(pid_t pid);

/* Adds the descendants of those in the list, parents first. */
void proc_add_descendants(pid_list *pids);

/* The last number on a line of /proc/PID/status, such as "NSpid"; -1 if there is none. */
int64_t proc_status(pid_t pid, const char *field);

/* The text of a small file, with spaces for NULs and no final newline; NULL if there is none. */
char *proc_text(pid_t pid, const char *file);

/* What the kernel told the program at exec; 0 if it did not. */
uint64_t proc_auxv(pid_t pid, uint64_t type);

/* The value that a variable had at exec, or NULL. The caller frees it. */
char *proc_variable(pid_t pid, const char *name);

typedef void region_visitor(const struct region *region, void *context);

/* 0, or -1 with errno. */
int proc_each_region(pid_t tid, region_visitor *visit, void *context);

/* The same for a copy of /proc/PID/maps. */
void each_region_in(FILE *file, region_visitor *visit, void *context);

/* Whether any part of the file is mapped. */
bool proc_maps_file(pid_t pid, uint64_t inode);

/* In bytes. */
struct proc_memory {
    int64_t resident;
    int64_t private; /* the part that is anonymous or shared memory, and no file's */
    int64_t highest;
};

/* False if the process has gone. */
bool proc_memory(pid_t pid, struct proc_memory *memory);

/* Waits until the thread has stopped or gone, for a few seconds at most. */
void proc_await_stop(pid_t tid);

int proc_open(pid_t pid, const char *file, int flags);
