/* The inside of a capture, and the thread that keeps it up to date. */
#pragma once

#include "capture/window.h"
#include "process/launcher.h"
#include "process/oom_watch.h"

struct capture {
    struct capture_options options;
    pthread_mutex_t lock; /* over all that follows */
    struct engine engine;
    struct window *window;

    bool following, stopping;
    pthread_t follower;
    struct launcher launcher;
    struct oom_watch oom;       /* on the launched command */
    struct capture_state state; /* but for the window's part */
    pid_list roots;             /* the targets that the user named, until they exit */
    char *left_running;         /* the descendants that outlived a launched command, in words */
    char *command;
};

/* Starts the tracker, the feed and the thread, unless they run. Called with the lock. */
int follower_start(struct capture *capture, bool has_target, struct error *err);

/* Called without the lock. */
void follower_stop(struct capture *capture);

/* The rest are called with the lock. */

/* Takes in all that has happened up to now. */
void follower_catch_up(struct capture *capture);

/* Removes the probes, and takes in their last events. */
void follower_close_window(struct capture *capture);

/* The launcher's callbacks, which take the lock themselves. */
bool follower_loaded(pid_t pid, void *capture);
void follower_exited(int wait_status, void *capture);
