#include "preload/helper.h"

static int start(struct helper *helper, const struct source_context *main, enum source_role role,
                 const pid_list *pids, struct error *err)
{
    struct source_context context = {&helper->options, &helper->tracker,
                                     main->notices,    main->wake_fd,
                                     .role = role,     .relayed = &helper->relayed};

    helper->tracker.follow_children = main->tracker->follow_children && main->helper->can_follow();
    vec_each (pid, pids)
        tracker_add(&helper->tracker, *pid, true, err);
    if (!helper->tracker.processes.count)
        return pids->count ? -1 : fail(err, "the target has exited");
    helper->source = main->helper->create(&context, err);
    if (!helper->source)
        return -1;
    helper->account = account_create(&helper->options, &helper->tracker, false);
    return main->helper->open(helper->source, helper->account, err);
}

struct helper *helper_create(const struct source_context *context, enum source_role role,
                             const pid_list *pids, struct error *err)
{
    struct helper *helper = xcalloc(1, sizeof(*helper));

    helper->options = *context->options;
    if (role == ROLE_TRIGGERS) {
        helper->options.min_size = UINT64_MAX;
        helper->options.max_allocations = helper->options.max_stacks = 1;
    }
    if (tracker_init(&helper->tracker, context->tracker->binaries, err)) {
        free(helper);
        return NULL;
    }
    if (start(helper, context, role, pids, err) == 0)
        return helper;
    helper_destroy(helper);
    return NULL;
}

void helper_destroy(struct helper *helper)
{
    if (!helper)
        return;
    if (helper->source) {
        helper->source->ops->close(helper->source);
        helper->source->ops->destroy(helper->source);
    }
    account_destroy(helper->account);
    tracker_deinit(&helper->tracker);
    vec_deinit(&helper->relayed);
    free(helper);
}

void helper_drain(struct helper *helper, pid_t waiting)
{
    struct tracker *tracker = &helper->tracker;
    AUTO_VEC pid_list exited = {0};

    tracker_notice_exits(tracker);
    vec_each (process, &tracker->processes)
        if (process->exiting)
            vec_push(&exited, process->pid);
    tracker->held = waiting;
    helper->source->ops->drain(helper->source);
    vec_each (pid, &exited) {
        const struct process *process = tracker_find(tracker, *pid);

        if (process && process->exiting)
            tracker_remove(tracker, *pid);
    }
    if (waiting && !tracker_find(tracker, waiting) &&
        tracker_add(tracker, waiting, true, &(struct error){""}))
        helper->source->ops->drain(helper->source);
    tracker->held = 0;
}
