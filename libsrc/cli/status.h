/* The program's exit statuses, which are the results of commands too. Scripts depend on them. */
#pragma once

enum status {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_ASSERTION = 3,
};

/* For a call that gives 0 or -1. */
static inline enum status status_of(int result)
{
    return result ? STATUS_FAILED : STATUS_DONE;
}
