#include "shell/session.h"

#include "cli/busy.h"
#include "cli/messages.h"
#include "cli/signals.h"

struct session *session_create(const struct capture_options *options, FILE *out, FILE *messages)
{
    struct session *session = xcalloc(1, sizeof(*session));

    session->out = out;
    session->messages = messages;
    session->options = options;
    session->capture = capture_create(options);
    return session;
}

static void forget_marks(struct session *session)
{
    vec_each (mark, &session->marks)
        free(mark->name);
    vec_deinit(&session->marks);
}

void session_destroy(struct session *session)
{
    target_release(session->capture, session->messages);
    vec_each (entry, &session->entries) {
        free((*entry)->name);
        free((*entry)->awaited);
        profile_destroy_pointer(&(*entry)->profile);
        free(*entry);
    }
    vec_deinit(&session->entries);
    vec_each (path, &session->inputs)
        free(*path);
    vec_deinit(&session->inputs);
    forget_marks(session);
    free(session);
}

void session_tell(struct session *session, const char *format, ...)
{
    va_list arguments;

    if (!session->at_prompt)
        return;
    va_start(arguments, format);
    vprint_line(session->messages, format, arguments);
    va_end(arguments);
}

struct entry *session_find(const struct session *session, const char *name)
{
    vec_each (entry, &session->entries)
        if (strcmp((*entry)->name, name) == 0)
            return *entry;
    return NULL;
}

static void rename_older(struct session *session, struct entry *older)
{
    char *name = NULL;

    for (size_t number = session->entries.count; !name || session_find(session, name); number++) {
        free(name);
        name = xasprintf("%s.%zu", older->name, number);
    }
    say(session->messages, "the earlier '%s' is now '%s'", older->name, name);
    free(older->name);
    older->name = name;
}

struct entry *session_add(struct session *session, enum entry_type type, const char *name,
                          struct profile *profile)
{
    struct entry *entry = session_find(session, name);

    if (entry && entry->type == ENTRY_DIFF && type == ENTRY_DIFF) {
        profile_destroy(entry->profile);
        entry->profile = profile;
        return entry;
    }
    if (entry)
        rename_older(session, entry);
    entry = xcalloc(1, sizeof(*entry));
    *entry = (struct entry){.name = xstrdup(name), .type = type, .profile = profile};
    vec_push(&session->entries, entry);
    return entry;
}

static int refuse_unopened(const struct entry *window, bool armed, struct error *err)
{
    if (armed)
        return fail(err, "window '%s' has not opened yet: the target has still to enter %s",
                    window->name, window->awaited);
    return fail(err, "window '%s' never opened: the target did not enter %s", window->name,
                window->awaited);
}

struct profile *session_snapshot(struct session *session, const char *name, bool blocks,
                                 struct error *err)
{
    struct capture_state state = capture_state(session->capture);

    if (session->window->awaited && (state.window == WINDOW_ARMED || !state.opened)) {
        refuse_unopened(session->window, state.window == WINDOW_ARMED, err);
        return NULL;
    }
    AUTO_BUSY struct busy *busy = busy_begin(session->messages, "reading the window");
    struct snapshot_request request = {
        .source = true, .blocks = blocks, .progress = busy_progress(busy)};
    AUTO_PROFILE struct profile *profile = capture_snapshot(session->capture, &request, err);

    if (!profile)
        return NULL;
    /* It may lack names. The engine still has the window, so the next try is whole. */
    if (interrupted()) {
        error_format(err, "interrupted");
        return NULL;
    }
    profile->name = profile_intern(profile, name);
    vec_each (mark, &session->marks)
        vec_push(&profile->marks, {profile_intern(profile, mark->name), mark->time_ns});
    return TAKE(profile);
}

const struct profile *session_profile(struct session *session, struct entry *entry, bool blocks,
                                      struct error *err)
{
    if (!entry) {
        error_format(err, "there is no profile yet; 'start' a window or 'open' a file");
        return NULL;
    }
    if (entry == session->window && !(entry->is_final && (entry->profile->has_blocks || !blocks))) {
        bool closed = capture_state(session->capture).window == WINDOW_CLOSED;
        struct profile *fresh = session_snapshot(session, entry->name, blocks, err);

        if (!fresh)
            return NULL;
        profile_destroy_pointer(&entry->profile);
        entry->profile = fresh;
        entry->is_final = closed;
    }
    if (!entry->profile)
        refuse_unopened(entry, false, err);
    return entry->profile;
}

int session_retire_window(struct session *session, struct error *err)
{
    struct entry *window = session->window;

    if (!window)
        return 0;
    if ((!window->awaited || capture_state(session->capture).opened) &&
        !session_profile(session, window, true, err))
        return -1;
    capture_discard(session->capture);
    forget_marks(session);
    session->window = NULL;
    return 0;
}
