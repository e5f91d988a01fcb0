/* What commands work on: the target, and the windows, marks, opened files and diffs. */
#pragma once

#include "capture/capture.h"
#include "shell/target.h"

enum entry_type {
    ENTRY_WINDOW,
    ENTRY_MARK,
    ENTRY_SCAN,
    ENTRY_FILE,
    ENTRY_DIFF,
};

struct entry {
    char *name;
    enum entry_type type;
    /* Read it through session_profile(). NULL for a window that never opened. */
    struct profile *profile;
    bool is_final; /* no later snapshot would differ, but for the list of blocks */
    char *awaited; /* the function of `start --at`, or NULL */
};

struct session_mark {
    char *name;
    uint64_t time_ns;
};

struct session {
    FILE *out, *messages;
    bool interactive; /* the prompt is to come, so a launched target must leave the keys alone */
    bool at_prompt;   /* a person has typed this command, and gets a word on what it did */
    bool may_page;
    bool quitting;
    unsigned source_depth;

    const struct capture_options *options;
    struct capture *capture;

    VEC(struct entry *) entries;
    struct entry *current;
    VEC(char *) inputs; /* the paths of the profiles that were read */

    /* The newest window, while the engine holds its tables. */
    struct entry *window;
    VEC(struct session_mark) marks;
    bool end_was_seen; /* by `stop` or `wait` */
    unsigned windows_started, scans_taken;
};

/* The options must outlive the session. */
struct session *session_create(const struct capture_options *options, FILE *out, FILE *messages);

/* Ends a launched target. */
void session_destroy(struct session *session);

/* Says what a command did, but only at the prompt. */
void session_tell(struct session *session, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

struct entry *session_find(const struct session *session, const char *name);

/* Takes the profile over. An older entry of that name is renamed, but a diff replaces a diff. */
struct entry *session_add(struct session *session, enum entry_type type, const char *name,
                          struct profile *profile);

/* The engine's window as it stands. The caller owns the profile. */
struct profile *session_snapshot(struct session *session, const char *name, bool blocks,
                                 struct error *err);

/* The entry's profile as it stands, which holds until the next call for that entry. */
const struct profile *session_profile(struct session *session, struct entry *entry, bool blocks,
                                      struct error *err);

/* Copies a closed window out of the engine, which is then free for another. */
int session_retire_window(struct session *session, struct error *err);

static inline bool window_is_open(enum window_state state)
{
    return state != WINDOW_NONE && state != WINDOW_CLOSED;
}
