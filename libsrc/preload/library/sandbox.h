/* A program that confines itself must not be killed for what the library does. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

/* Called before the program's request goes to the kernel. `filter` may be NULL. */
__attribute__((visibility("hidden"))) void note_seccomp(bool is_strict,
                                                        const struct sock_fprog *filter);

/* The same for any prctl(), with its first three arguments. */
__attribute__((visibility("hidden"))) void note_prctl(int option, uintptr_t a, uintptr_t b);
