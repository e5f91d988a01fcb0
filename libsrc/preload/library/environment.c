#include "preload/library/environment.h"

#include <fcntl.h>
#include <unistd.h>

#define PRELOAD_VARIABLE "LD_PRELOAD"

const char *find_variable(char *const *environment, const char *name)
{
    for (; environment && *environment; environment++) {
        const char *rest = after_prefix(*environment, name);

        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

bool read_invitation(const char *text, struct invitation *invitation)
{
    uint64_t words[3] = {0};

    for (int i = 0; i < INVITATION_DIGITS; i++) {
        bool is_digit = text[i] >= '0' && text[i] <= '9';

        if (!is_digit && (text[i] < 'a' || text[i] > 'f'))
            return false;
        words[i / 16] = words[i / 16] << 4 | (is_digit ? text[i] - '0' : text[i] - 'a' + 10);
    }
    *invitation = (struct invitation){words[0], words[1], words[2]};
    return !text[INVITATION_DIGITS];
}

bool invites_to(const char *value, const struct invitation *invitation)
{
    struct invitation found;

    return value && read_invitation(value, &found) && found.address == invitation->address;
}

/* Part of a text. */
struct span {
    const char *start, *end;
};

static bool ends_entry(char letter)
{
    return !letter || letter == ':' || letter == ' ';
}

/* Our entry in a list of libraries. Its start is NULL if there is none. */
static struct span find_library(const char *list)
{
    for (const char *at = list, *entry = list; at && *at; at++) {
        const char *end = at == entry || at[-1] == '/' ? after_prefix(at, LIBRARY_NAME) : NULL;

        if (end && ends_entry(*end))
            return (struct span){entry, end};
        if (ends_entry(*at))
            entry = at + 1;
    }
    return (struct span){0};
}

static struct span whole(const char *text)
{
    struct span span = {text, text};

    while (*span.end)
        span.end++;
    return span;
}

/* Gives the place of the final NUL. */
static char *copy(char *to, struct span from)
{
    while (from.start < from.end)
        *to++ = *from.start++;
    *to = '\0';
    return to;
}

bool preloads_library(char *const *environment)
{
    return find_library(find_variable(environment, PRELOAD_VARIABLE)).start;
}

bool can_load_library(char *const *environment)
{
    struct span entry = find_library(find_variable(environment, PRELOAD_VARIABLE));
    char path[entry.end - entry.start + 1];

    copy(path, entry);
    return path[0] != '/' || raw_syscall(SYS_faccessat, AT_FDCWD, path, R_OK) == 0;
}

int call_with_environment(char *const *environment, struct environment_change change,
                          int (*call)(char *const *environment, const void *context),
                          const void *context)
{
    const char *preloaded = find_variable(environment, PRELOAD_VARIABLE);
    struct span ours = find_library(preloaded);

    if (!preloaded || !ours.start || (!change.session && !change.drops_library))
        return call(environment, context);

    struct span list = whole(preloaded);
    size_t count = 0, kept = 0;

    while (environment[count])
        count++;

    char *changed[count + 2], preload[sizeof(PRELOAD_VARIABLE "=") + (list.end - list.start)];
    char session[sizeof(SESSION_VARIABLE "=") + INVITATION_DIGITS];

    copy(copy(copy(preload, whole(PRELOAD_VARIABLE "=")), (struct span){list.start, ours.start}),
         (struct span){ours.end + (ours.end < list.end), list.end});
    for (size_t i = 0; i < count; i++) {
        if (change.drops_library && after_prefix(environment[i], PRELOAD_VARIABLE "="))
            changed[kept++] = preload;
        else if (!after_prefix(environment[i], SESSION_VARIABLE "="))
            changed[kept++] = environment[i];
    }
    if (!change.drops_library) {
        copy(copy(session, whole(SESSION_VARIABLE "=")), whole(change.session));
        changed[kept++] = session;
    }
    changed[kept] = NULL;
    return call(changed, context);
}
