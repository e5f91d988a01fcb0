/* The kernel frees many objects a while after their last use. Until then they look like leaks. */
#pragma once

#include "ebpf/prog/shared.h"

/*
 * For a kernel window that is about to close: stops counting allocations, and goes on counting
 * frees until those that the kernel has queued are done, or for three seconds at most.
 */
void deferred_frees_await(struct globals *globals);
