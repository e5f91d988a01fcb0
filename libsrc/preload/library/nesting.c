#include "preload/library/nesting.h"

#include "preload/library/stacks/rule_cache.h"
#include "preload/library/stacks/stack_reader.h"
#include ARCH_STEP_HEADER

static bool walks_into_signal_frame(struct writer *writer, struct origin origin, uint64_t end)
{
    const struct session *session = writer->session;
    uint32_t version = load_relaxed(&session->channel->rules_version);
    struct walk walk = walk_from_origin(origin);
    struct stack_reader reader = stack_reader_at(walk.sp, false);

    for (uint32_t depth = 0; depth < session->settings.max_depth && walk.sp < end; depth++) {
        uint64_t rule = recall_rule(session->rule_cache, walk_place(&walk), version);

        if (rule == RULE_UNKNOWN)
            rule = find_rule_slowly(writer, walk_place(&walk));
        if (rule >= RULE_UNKNOWN || walk_step(&walk, &reader, rule) != STEP_ON)
            return false;
        if (walk.interrupted)
            return true;
    }
    return false;
}

bool has_signal_frame_before_pending_call(struct origin origin)
{
    struct session *session = thread.session;
    struct writer *writer = session ? writer_take(session) : NULL;

    if (!writer)
        return false;

    bool has_one = walks_into_signal_frame(writer, origin, (uintptr_t)thread.call_frame);

    writer_put_back(writer);
    return has_one;
}
