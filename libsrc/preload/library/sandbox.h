/* A program that confines itself with seccomp must not be killed for a system call of ours. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

/* Called before the program's request goes to the kernel. `filter` may be NULL. */
__attribute__((visibility("hidden"))) void note_seccomp(bool is_strict,
                                                        const struct sock_fprog *filter);
