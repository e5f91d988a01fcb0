/* The program's exit statuses, which are the results of commands too. Scripts depend on them. */
#pragma once

enum status {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_ASSERTION = 3,
};
