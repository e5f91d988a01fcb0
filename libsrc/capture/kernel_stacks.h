/* What a kernel stack's names tell: where the tracing ends, and where the allocator does. */
#pragma once

#include "capture/page_names.h"
#include "capture/stacks.h"

/* Drops the tracing's own frames, and fills in the call site, the cache and a page's details. */
void kernel_stack_describe(const struct page_names *names, struct profile *profile,
                           struct profile_stack *stack, const struct kept_stack *kept);
