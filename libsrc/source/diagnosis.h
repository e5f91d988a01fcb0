/* What a process's allocators are, and what to tell the user if they are not what is needed. */
#pragma once

#include "process/tracker.h"
#include "source/notices.h"

/* Fails for a program that is for another CPU. */
int diagnose_program(const struct process_image *image, struct error *err);

/* Fails if it has no allocator that we know. */
int diagnose_image(struct binary_cache *binaries, const struct process_image *image,
                   struct error *err);

/* Fails if the processes lack what the options name, or if probes would harm them. */
int diagnose_targets(const struct tracker *tracker, struct notices *notices, struct error *err);

/* Whether it is a shell, or a program whose job is to call exec. */
bool diagnose_wrapper(const struct process_image *image);

/* Whether the program that the user means may be yet to come, by an exec or in a child. */
bool diagnose_may_change(const struct tracker *tracker);

/* Says that a child of the process is left out. False if that is what the user has asked for. */
bool diagnose_left_out(const struct tracker *tracker, struct notices *notices,
                       const struct process_image *parent);

/* The same for the children that the processes have already. Gives their number. */
size_t diagnose_children(const struct tracker *tracker, struct notices *notices);
