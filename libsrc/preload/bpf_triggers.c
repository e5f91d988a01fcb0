/*
 * --at. BPF notes when the function is entered, and the account changes its phase at that place in
 * the stream of events. Until then, the library records whatever may turn out to be needed.
 */
#include "preload/recorder.h"

int triggers_add(struct recorder *recorder, enum phase phase, const char *function,
                 struct error *err)
{
    const struct source_context *context = &recorder->context;
    AUTO_VEC pid_list pids = {0};

    if (!context->helper)
        return fail(err, "--at needs BPF; leave out --source preload");
    if (!recorder->triggers) {
        vec_each (process, &context->tracker->processes)
            vec_push(&pids, process->pid);
        recorder->triggers = helper_create(context, ROLE_TRIGGERS, &pids, err);
        if (!recorder->triggers) {
            error_prefix(err, "--at needs BPF");
            return -1;
        }
        recorder->account->is_unsweepable = true;
        triggers_follow(recorder, recorder->account->phase);
    }
    return helper_enter(recorder->triggers, phase, function, err);
}

void triggers_follow(struct recorder *recorder, enum phase phase)
{
    if (recorder->triggers && phase > recorder->triggers->account->phase)
        helper_enter(recorder->triggers, phase, NULL, &(struct error){""});
}

static enum phase next_phase(const struct recorder *recorder)
{
    enum phase phase = recorder->account->phase + 1;

    while (phase < PHASE_COUNT && !recorder->triggers->account->entered[phase])
        phase++;
    return phase;
}

uint64_t triggers_next_time(const struct recorder *recorder)
{
    enum phase phase = recorder->triggers ? next_phase(recorder) : PHASE_COUNT;

    return phase < PHASE_COUNT ? recorder->triggers->account->entered[phase] : UINT64_MAX;
}

void triggers_apply_next(struct recorder *recorder)
{
    account_enter(recorder->account, next_phase(recorder), triggers_next_time(recorder));
}
