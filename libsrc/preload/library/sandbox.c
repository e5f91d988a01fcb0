#include "preload/library/sandbox.h"

#include <linux/seccomp.h>

#include "preload/library/current_session.h"
#include "preload/library/next.h"

static bool may_kill(const struct sock_fprog *filter)
{
    for (unsigned i = 0; filter && filter->filter && i < filter->len; i++) {
        struct sock_filter instruction = filter->filter[i];
        uint32_t action = instruction.k & SECCOMP_RET_ACTION_FULL;

        if (BPF_CLASS(instruction.code) == BPF_RET &&
            (BPF_RVAL(instruction.code) != BPF_K ||
             (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_ERRNO &&
              action != SECCOMP_RET_LOG)))
            return true;
    }
    return false;
}

/* Recording goes on under a filter, since it needs only calls that libc's own threads need. */
void note_seccomp(bool is_strict, const struct sock_fprog *filter)
{
    /* libseccomp asks for strict mode with a stray argument, to see whether the call exists. */
    if (is_strict ? filter != NULL : !may_kill(filter))
        return;

    struct session *session = current_session();

    store_relaxed(&is_sandboxed, true);
    if (is_strict && session)
        leave_for_good(session);
}

EXPORT int wrap_prctl(int option, uintptr_t a, uintptr_t b, uintptr_t c,
                      uintptr_t d) __asm__("prctl");

int wrap_prctl(int option, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    if (!next.prctl)
        catch_up();
    if (option == PR_SET_SECCOMP)
        note_seccomp(a == SECCOMP_MODE_STRICT, a == SECCOMP_MODE_STRICT ? NULL : (const void *)b);
    return next.prctl(option, a, b, c, d);
}
