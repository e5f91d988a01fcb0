/*
 * The source that records inside the process, through the preloaded library. It needs no privilege.
 * This is the only header of the folder that others include.
 */
#pragma once

#include "source/source.h"

extern const struct source_ops preload_source_ops;

/* Each of these fails with the reason why the library would not do. */

int preload_check_options(const struct capture_options *options, struct error *err);

/* For the seccomp filter that a command would inherit from memscope. */
int preload_check_seccomp(struct error *err);

/* For a running process, or one that the library holds. */
int preload_check_process(struct tracker *tracker, const struct process *process, bool is_held,
                          struct error *err);

/*
 * For a command that `uid` is to run. Gives the library's path, which the caller frees. A command
 * that does not exist passes, since its exec will say so better.
 */
char *preload_check_command(const char *command, uid_t uid, gid_t gid, struct error *err);

/* A launch. */

/* The entry for the command's environment, beside LD_PRELOAD. The caller frees it. */
char *preload_invitation(struct source *source, struct error *err);

/* Before its exec. The library will hold it until the source's release(). */
void preload_expect(struct source *source, pid_t pid);

enum hold {
    HOLD_AWAITED,
    HOLD_READY,
    HOLD_UNFIT,  /* it is held, but the library would not see all of its heap */
    HOLD_MISSED, /* it has run on */
};

/* The last two come with a message. */
enum hold preload_hold(struct source *source, struct error *err);
