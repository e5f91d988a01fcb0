/* What a process's allocators are, and what to tell the user if they are not what is needed. */
#pragma once

#include "capture/news.h"
#include "process/tracker.h"

/* Fails for a program that is not for x86-64. */
int diagnose_program(const struct process_image *image, struct error *err);

/* Fails if it has no allocator that we know. */
int diagnose_image(struct library *library, const struct process_image *image, struct error *err);

/* Fails if the processes lack what the options name, or if probes would harm them. */
int diagnose_targets(const struct tracker *tracker, struct news *news, struct error *err);

/* Whether the program that the user means may be yet to come, by an exec or in a child. */
bool diagnose_may_change(const struct tracker *tracker);

/* Whether the sampler library is loaded, and ahead of the allocator. */
bool diagnose_sampler(struct library *library, const struct process_image *image);
