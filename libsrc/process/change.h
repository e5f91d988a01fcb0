/* What a source tells the tracker of. */
#pragma once

#include "process/procfs.h"

struct change {
    enum {
        CHANGE_FORK,
        CHANGE_EXEC,
        CHANGE_CODE, /* a region has been mapped as code */
        CHANGE_LOST, /* some changes were dropped */
    } what;
    uint64_t time; /* on kernel_now() */
    pid_t pid, parent;
    char *text;           /* the program's name or the region's path; owned */
    struct region region; /* its path is `text` */
};

typedef VEC(struct change) change_list;
