/*
 * memscope's end of a session: the socket that libraries greet, and the control page. Two threads
 * answer at once, however long the capture is busy, so that a library can tell slow from stopped.
 */
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "preload/protocol.h"

/* A greeting that was accepted. Its descriptors and memory are the taker's. */
struct arrival {
    struct greeting greeting;
    pid_t pid; /* as the kernel vouches for it */
    uint64_t time;
    int socket;
    int program;             /* the descriptor that came with the greeting, or -1 */
    struct channel *channel; /* NULL unless it has joined */
    struct settings settings;
};

typedef VEC(struct arrival) arrival_list;

struct host {
    struct invitation invitation;
    struct settings settings;
    int wake_fd; /* is woken for arrivals, and when a library wants its rings read */

    struct control *control;
    int control_fd, sockets;
    uint32_t owner, changes;
    enum wanted wanted;
    struct robust_list_head robust;
    struct robust_list robust_entry;
    pthread_t greeter, listener;
    bool has_greeter;
    sem_t started;
    int stop;
    _Atomic bool is_stopping;
    VEC(int) strangers; /* connections that have not greeted yet; the greeter's */
    /* Of those that have greeted: their users, and their pids and session ids. The greeter's. */
    struct map users, family;

    pthread_mutex_t lock; /* of the rest */
    VEC(int) doors;       /* a listening socket for each network namespace */
    struct map admitted;  /* pids, each with whether to hold it */
    arrival_list arrivals;
    uint64_t turned_away; /* for lack of memory or descriptors */
    uint32_t channels_made;
};

/* Of `settings`, the caller chooses all but the id, the sizes and `holds`. */
struct host *host_create(const struct settings *settings, int wake_fd, struct error *err);

/* Every library goes idle, and a held process ends. */
void host_destroy(struct host *host);

/* Lets that process join, even where the settings leave children out. */
void host_admit(struct host *host, pid_t pid, bool holds);

/* Listens in that process's network namespace too. */
int host_listen_beside(struct host *host, pid_t pid, struct error *err);

/* Holds for every call that begins after this. A library that has given up tries again. */
void host_want(struct host *host, enum wanted wanted);

/* False, and puts it right, if a process has written over the control page. */
bool host_check_control(struct host *host);

bool host_has_arrivals(struct host *host);

/* Adds them to the list. Gives how many were turned away since the last call. */
uint64_t host_take_arrivals(struct host *host, arrival_list *arrivals);

#define NO_ARRIVAL ((struct arrival){.socket = -1, .program = -1})

/* Closes and unmaps what is left in it. */
void arrival_deinit(struct arrival *arrival);

/* The name under which /proc/PID/maps shows a session's control page begins with this. */
#define CONTROL_NAME "memscope-session-"

/* Whether a memscope listens at that address, in that process's network namespace. */
bool host_is_listening(uint64_t address, pid_t pid);
