/* The commands that make, choose and list profiles. */
#include <errno.h>
#include <unistd.h>

#include "cli/messages.h"
#include "profile/diff.h"
#include "shell/handlers.h"
#include "shell/profile_file.h"
#include "views/model/numbers.h"

static const char *describe_type(const struct session *session, const struct entry *entry)
{
    static const char *const types[] = {
        [ENTRY_WINDOW] = "window", [ENTRY_MARK] = "mark", [ENTRY_SCAN] = "scan",
        [ENTRY_FILE] = "file",     [ENTRY_DIFF] = "diff",
    };
    static const char *const states[] = {
        [WINDOW_ARMED] = "armed",
        [WINDOW_RECORDING] = "recording",
        [WINDOW_SETTLED] = "settled",
    };
    enum window_state state = capture_state(session->capture).window;

    return entry == session->window && window_is_open(state) ? states[state] : types[entry->type];
}

static void list_entry(struct session *session, struct entry *entry)
{
    struct error ignored;
    const struct profile *profile = session_profile(session, entry, false, &ignored);
    struct number_text duration = {"-"}, live = {"-"}, peak = {"-"};

    if (profile) {
        struct metrics total = profile_total(profile);

        if (!profile->is_diff)
            duration = format_duration(profile->duration_ns);
        if (!(profile->lacks & LACKS_LIVE))
            live = format_size(total.live.bytes, profile->is_diff);
        if (!(profile->lacks & LACKS_PEAK))
            peak = format_size(total.peak.bytes, profile->is_diff);
    }
    print_line(session->out, "%c %-9s %10s %11s %11s  %s%s", entry == session->current ? '*' : ' ',
               describe_type(session, entry), duration.text, live.text, peak.text, entry->name,
               profile && profile->losses.count ? " (data was lost)" : "");
}

enum status run_list(struct session *session, const struct call *call UNUSED,
                     struct error *err UNUSED)
{
    if (!session->entries.count) {
        fputs("There is no profile yet; 'start' a window or 'open' a file.\n", session->out);
        return STATUS_DONE;
    }
    fprintf(session->out, "  %-9s %10s %11s %11s  %s\n", "What", "Duration", "Live", "Peak",
            "Name");
    vec_each (entry, &session->entries)
        list_entry(session, *entry);
    return STATUS_DONE;
}

/* A name must be whole: with a cut one, a script could look at the wrong window and not know. */
static struct entry *find_entry(const struct session *session, const char *name, const char *what,
                                struct error *err)
{
    struct entry *found = session_find(session, name);
    struct match match = {.word = name};

    if (found)
        return found;
    vec_each (entry, &session->entries)
        match_offer(&match, (*entry)->name, 0, *entry);
    found = (struct entry *)match.item;
    if (match.rivals == 1 && strcasecmp(found->name, name) == 0)
        return found;
    match.rivals = 0;
    match_result(&match, what, err);
    return NULL;
}

enum status run_use(struct session *session, const struct call *call, struct error *err)
{
    struct entry *entry = find_entry(session, call->name, "profile", err);

    if (!entry)
        return STATUS_FAILED;
    session->current = entry;
    return STATUS_DONE;
}

static struct profile *read_input(struct session *session, const char *path, struct error *err)
{
    struct profile *profile = open_with_progress(path, session->messages, err);

    if (profile)
        vec_push(&session->inputs, xstrdup(strcmp(path, "-") == 0 ? "/dev/stdin" : path));
    return profile;
}

enum status run_open(struct session *session, const struct call *call, struct error *err)
{
    struct profile *profile = read_input(session, call->path, err);

    if (!profile)
        return STATUS_FAILED;
    session->current = session_add(session, ENTRY_FILE, call->path, profile);
    session_tell(session, "Opened %s. 'report' shows it.", call->path);
    return STATUS_DONE;
}

enum status run_save(struct session *session, const struct call *call, struct error *err)
{
    const struct profile *profile = session_profile(session, session->current, true, err);

    if (!profile || save_with_progress(profile, call->path, session->messages, err))
        return STATUS_FAILED;
    print_losses(profile, session->messages);
    session_tell(session, "Saved %s.", call->path);
    return STATUS_DONE;
}

/* A profile of the session's, or else a file, which is then the caller's to free as `opened`. */
static const struct profile *find_operand(struct session *session, const char *name,
                                          struct profile **opened, struct error *err)
{
    bool is_file = access(name, F_OK) == 0 || errno != ENOENT || strcmp(name, "-") == 0;

    if (!session_find(session, name) && (is_file || !session->entries.count))
        return *opened = read_input(session, name, err);
    struct entry *entry = find_entry(session, name, "profile or file", err);

    return entry ? session_profile(session, entry, false, err) : NULL;
}

enum status run_diff(struct session *session, const struct call *call, struct error *err)
{
    AUTO_PROFILE struct profile *first_file = NULL, *second_file = NULL;
    const struct profile *before = find_operand(session, call->name, &first_file, err);
    const struct profile *after = before;
    struct error ignored;

    /* A second snapshot of the open window would replace the first. */
    if (before && (first_file || find_entry(session, call->name, "", &ignored) !=
                                     find_entry(session, call->other_name, "", &ignored)))
        after = find_operand(session, call->other_name, &second_file, err);
    struct profile *diff = after ? profile_diff(before, after, err) : NULL;

    if (!diff)
        return STATUS_FAILED;
    AUTO_FREE char *name = xasprintf("%s..%s", call->name, call->other_name);
    AUTO_FREE char *title = xasprintf("%s minus %s", call->other_name, call->name);

    diff->name = profile_intern(diff, title);
    session->current = session_add(session, ENTRY_DIFF, name, diff);
    return run_report(session, call, err);
}
