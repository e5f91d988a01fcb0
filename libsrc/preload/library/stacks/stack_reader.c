#include "preload/library/stacks/stack_reader.h"

#include <errno.h>
#include <sys/auxv.h>

/* Deeper than this, the own stack is read as another would be. */
#define LARGEST_STACK (64ULL << 20)

/* The kernel copies the signal set before it refuses the call. */
static bool is_readable(uint64_t page)
{
    return raw_syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) == -EINVAL;
}

void learn_stack_bounds(uint64_t sp)
{
    struct stack_bounds *own = &thread.stack;

    if (!own->top) {
        /* The kernel leaves those random bytes above the first frame. */
        uint64_t top = (thread.is_first ? getauxval(AT_RANDOM) : thread_pointer()) & -8ULL;

        own->low = (top - 8) & -(uint64_t)SMALLEST_PAGE;
        signal_fence();
        own->top = top;
    }
    /* A guard page or a gap ends the stack, so no other is reached from it. */
    while (sp < own->low && own->top - sp <= LARGEST_STACK && !own->has_floor) {
        uint64_t below = own->low - SMALLEST_PAGE;

        if (is_readable(below))
            own->low = below;
        else
            own->has_floor = true;
    }
}

bool is_readable_elsewhere(uint64_t address, uint64_t *known_page)
{
    uint64_t page = address & -(uint64_t)SMALLEST_PAGE;

    if (address % sizeof(uint64_t) || (page != *known_page && !is_readable(page)))
        return false;
    *known_page = page;
    return true;
}
