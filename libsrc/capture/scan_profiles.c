/* Puts scans into a window's profile. */
#include "capture/capture_state.h"
#include "profile/metric.h"

void scans_count_losses(struct capture *capture)
{
    struct account *account = capture->window.account;

    /* What a program held when it called exec is gone, and is no leak. */
    vec_each (space, &account->spaces.all)
        if (capture->options.scan && space->pid && !space->is_stub &&
            (space->ended ? space->exited : account->phase == PHASE_CLOSED))
            account->losses[LOSS_UNSCANNED] += !TAKE_LEAVING(space->has_last_scan, true);
}

/* Those that still run are a loss of this one profile, and not of the window. */
static void add_running_unscanned(struct profile *profile, const struct spaces *spaces,
                                  const bool *is_scanned)
{
    const struct loss_text *text = &loss_texts[LOSS_UNSCANNED];
    int64_t count = 0;

    vec_each (space, &spaces->all)
        count += space->pid && !space->is_stub && !space->ended && !space->has_last_scan &&
                 !is_scanned[space - spaces->all.items];
    if (count)
        vec_push(&profile->losses,
                 {profile_intern(profile, text->key), profile_intern(profile, text->what),
                  profile_intern(profile, "end the window, or `scan` again"), count});
}

scan_list scans_for_profile(struct capture *capture, const scan_list *fresh,
                            struct profile *profile)
{
    const struct window *window = &capture->window;
    struct spaces *spaces = &window->account->spaces;
    AUTO_FREE bool *is_scanned = xcalloc(spaces->all.count + 1, sizeof(*is_scanned));
    const scan_list *lists[] = {&window->scans, fresh};
    scan_list scans = {0};

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        vec_each (scan, lists[i]) {
            if (scan->space >= spaces->all.count || TAKE_LEAVING(is_scanned[scan->space], true))
                continue;
            scan->counts_as_live = spaces_held(spaces, scan->space) || profile->live_is_left;
            vec_push(&scans, *scan);
        }
    }
    if (scans.count || (capture->options.scan && window->account->phase == PHASE_CLOSED)) {
        add_running_unscanned(profile, spaces, is_scanned);
        profile->lacks &= ~LACKS_SCAN;
    }
    return scans;
}

struct joiner {
    const struct process_scan *scan;
    const struct raw_profile *raw;
};

static uint32_t sample_of(uint32_t group, void *context)
{
    const struct joiner *joiner = context;
    const uint64_t *index = map_find(&joiner->raw->samples, joiner->scan->sample_keys.items[group]);

    return index ? *index : UINT32_MAX;
}

/* A space that has allocated nothing in the window may have no process in the profile yet. */
static uint32_t process_of(const struct process_scan *scan, struct raw_profile *raw)
{
    const uint64_t *index = map_find(&raw->processes, scan->space);

    return index ? *index : scan_add_process(scan->scan, raw->profile);
}

void scans_export(const scan_list *scans, struct raw_profile *raw)
{
    struct profile *profile = raw->profile;
    AUTO_FREE const struct scan **scan_of =
        xcalloc(profile->processes.count + scans->count + 1, sizeof(*scan_of));
    AUTO_FREE uint32_t *processes = xcalloc(scans->count + 1, sizeof(*processes));

    for (size_t i = 0; i < scans->count; i++)
        scan_of[processes[i] = process_of(&scans->items[i], raw)] = scans->items[i].scan;
    vec_each (sample, &profile->samples) {
        const struct profile_stack *stack = &profile->stacks.items[sample->stack];

        if (stack->kind == KIND_HEAP && scan_of[stack->process])
            scan_clear_sample(scan_of[stack->process], sample);
    }
    for (size_t i = 0; i < scans->count; i++) {
        struct joiner joiner = {&scans->items[i], raw};

        scan_export(joiner.scan->scan,
                    &(struct scan_target){profile, processes[i], !joiner.scan->counts_as_live,
                                          sample_of, &joiner});
    }
}

static struct profile *profile_without_window(const scan_list *scans)
{
    struct profile *profile = scan_profile_create();

    vec_each (scan, scans)
        scan_profile_add(profile, scan->scan);
    return profile;
}

static int check_can_scan(struct capture *capture, struct error *err)
{
    enum target_state target = capture_state(capture).target;

    if (capture->options.kernel_kinds)
        return fail(err, "a scan is of a process's heap; leave out --kernel");
    if (target == TARGET_NONE)
        return fail(err, "there is no target; attach to a process or launch one");
    if (target == TARGET_HELD)
        return fail(err, "the target is held, and has no heap yet; run it first");
    return 0;
}

struct profile *capture_scan(struct capture *capture, const struct snapshot_request *request,
                             struct error *err)
{
    CLEANUP(scan_list_deinit) scan_list scans = {0};

    if (check_can_scan(capture, err) || scans_take(capture, &scans, request->progress, err))
        return NULL;
    return scans.items->space ? window_profile(capture, request, &scans, err)
                              : profile_without_window(&scans);
}
