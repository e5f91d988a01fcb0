#include "shell/target.h"

int target_acquire(struct capture *capture, const struct target *target, bool own_session,
                   struct error *err)
{
    if (target->argv)
        return capture_launch(capture, target->argv, own_session, err);
    vec_each (pid, &target->pids) {
        if (capture_attach(capture, *pid, err)) {
            capture_detach(capture, false);
            return -1;
        }
    }
    return 0;
}
