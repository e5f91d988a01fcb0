#include "preload/library/children.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/socket.h>

#include "preload/library/environment.h"
#include "preload/library/joining.h"
#include "preload/library/next.h"
#include "preload/library/writer.h"

enum {
    NO_VERDICT = UINT8_MAX
};

/* A call of any function that runs a program. */
struct launch {
    int (*call)(const struct launch *launch, char *const *environment);
    enum greeting_kind kind;
    bool searches_path;
    const char *path;
    char *const *argv, *const *environment;

    bool has_fd;
    int fd, flags; /* as execveat's */
    pid_t *child;  /* the rest as posix_spawn's */
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

/* A vfork child has its parent's session. */
static bool is_followed(const struct session *session, enum greeting_kind kind)
{
    return session && (session->settings.wants_children ||
                       (kind == GREETING_EXEC && raw_syscall(SYS_getpid) == process_id));
}

/* As execvp would. Gives an O_PATH descriptor, or minus the error's number. */
static NOINLINE int find_in_path(const char *file)
{
    const char *list = find_variable(environ, "PATH") ?: "/bin:/usr/bin";
    char path[PATH_MAX];

    do {
        size_t length = 0;

        for (; *list && *list != ':'; list++)
            if (length < sizeof(path) - 2)
                path[length++] = *list;
        if (length)
            path[length++] = '/';
        for (const char *letter = file; *letter && length < sizeof(path) - 1; letter++)
            path[length++] = *letter;
        path[length] = '\0';
        if (raw_syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0)
            return raw_syscall(SYS_openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);
    } while (*list++);
    return -EINVAL; /* libc may know more places */
}

static int open_program(const struct launch *launch)
{
    const char *slash = launch->path;

    while (launch->searches_path && *slash && *slash != '/')
        slash++;
    if (launch->searches_path && !*slash)
        return find_in_path(launch->path);
    if (launch->has_fd && (!launch->path || !*launch->path))
        return raw_syscall(SYS_fcntl, launch->fd, F_DUPFD_CLOEXEC, 0);
    return raw_syscall(SYS_openat, launch->has_fd ? launch->fd : AT_FDCWD, launch->path,
                       O_PATH | O_CLOEXEC);
}

/* The loader ignores LD_PRELOAD while the real and the effective ids differ. */
static bool has_two_identities(void)
{
    return raw_syscall(SYS_getuid) != raw_syscall(SYS_geteuid) ||
           raw_syscall(SYS_getgid) != raw_syscall(SYS_getegid);
}

/* Waits until memscope is ready for the program. Gives a socket for conclude(), or -1. */
static int announce(struct session *session, const struct launch *launch, bool keeps_library,
                    uint8_t *verdict)
{
    if (load_relaxed(&is_sandboxed)) {
        count_problem(session, PROBLEM_CHILD_CUT_OFF);
        return -1;
    }

    int program = open_program(launch);

    /* Many programs try each folder of the PATH. A child of posix_spawn may change its folder. */
    if (program == -ENOENT && !launch->actions)
        return -1;

    struct greeting greeting = {.kind = launch->kind,
                                .parent = session->settings.id,
                                .keeps_library = keeps_library && !has_two_identities()};
    int socket =
        is_unanswered(session) ? -ECONNREFUSED : greet(&session->invitation, greeting, program);
    struct patience patience = {0};

    if (program >= 0)
        raw_syscall(SYS_close, program);
    if (socket == -ETIMEDOUT)
        give_up(session);
    if (socket < 0) {
        count_problem(session, PROBLEM_CHILD_CUT_OFF);
        return -1;
    }
    while (!nap_on_socket(socket) && keep_waiting(session, &patience))
        ;
    raw_syscall(SYS_read, socket, verdict, sizeof(*verdict));
    return socket;
}

static void conclude(int socket, spawn_result result)
{
    if (socket >= 0) {
        raw_syscall(SYS_sendto, socket, &result, sizeof(result), MSG_NOSIGNAL);
        raw_syscall(SYS_close, socket);
    }
}

static int call(char *const *environment, const void *context)
{
    const struct launch *launch = context;

    return launch->call(launch, environment);
}

/*
 * A program that will have the library gets this session's invitation, unless its caller has given
 * it another on purpose, as a memscope under memscope does. No program is given the library.
 */
static int run(const struct launch *launch)
{
    struct session *session = current_session();
    bool follows = is_followed(session, launch->kind), is_confined = load_relaxed(&is_sandboxed);
    bool has_library = (session || is_confined || unanswered_invitation.address) &&
                       preloads_library(launch->environment);
    bool is_in_reach = has_library && (is_confined || can_load_library(launch->environment));
    const char *value = has_library ? find_variable(launch->environment, SESSION_VARIABLE) : NULL;
    bool is_invited = follows && invites_to(value, &session->invitation);
    bool invites =
        follows && has_library && !is_invited && (!value || invites_to(value, &first_invitation));
    char invitation[INVITATION_DIGITS + 1];
    uint8_t verdict = NO_VERDICT;
    int socket =
        follows ? announce(session, launch, is_in_reach && (is_invited || invites), &verdict) : -1;

    if (session && !follows)
        count_problem(session, PROBLEM_CHILD_UNWANTED);
    if (invites)
        write_invitation(invitation, &session->invitation);

    /* Or the program would wait for the same silent memscope. */
    bool is_futile =
        follows ? (is_invited || invites) && verdict == NO_VERDICT && is_unanswered(session)
                : !session && unanswered_invitation.address &&
                      invites_to(value, &unanswered_invitation);
    struct environment_change change = {
        .session = has_library && (is_confined || is_futile) ? SESSION_OFF
                   : invites                                 ? invitation
                                                             : NULL,
        .drops_library = has_library && (!is_in_reach || load_relaxed(&is_silenced) ||
                                         verdict == VERDICT_GO_WITHOUT_LIBRARY),
    };
    int result = call_with_environment(launch->environment, change, call, launch);

    conclude(socket, launch->kind == GREETING_SPAWN && !result ? *launch->child : -1);
    return result;
}

/* The exec family. */

static int call_execve(const struct launch *launch, char *const *environment)
{
    return (launch->searches_path ? next.execvpe : next.execve)(launch->path, launch->argv,
                                                                environment);
}

/* By the name that the program used, if we can, since another library may wrap only that one. */
static int call_execv(const struct launch *launch, char *const *environment)
{
    if (environment != environ)
        return call_execve(launch, environment);
    return (launch->searches_path ? next.execvp : next.execv)(launch->path, launch->argv);
}

static int call_fexecve(const struct launch *launch, char *const *environment)
{
    return next.fexecve(launch->fd, launch->argv, environment);
}

static int call_execveat(const struct launch *launch, char *const *environment)
{
    return next.syscall(SYS_execveat, launch->fd, launch->path, launch->argv, environment,
                        launch->flags);
}

#define EXEC(function, ...) run(&(struct launch){function, GREETING_EXEC, __VA_ARGS__})

EXPORT int execve(const char *path, char *const argv[], char *const environment[])
{
    return EXEC(call_execve, false, path, argv, .environment = environment);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const environment[])
{
    return EXEC(call_execve, true, file, argv, .environment = environment);
}

EXPORT int execv(const char *path, char *const argv[])
{
    return EXEC(call_execv, false, path, argv, .environment = environ);
}

EXPORT int execvp(const char *file, char *const argv[])
{
    return EXEC(call_execv, true, file, argv, .environment = environ);
}

EXPORT int fexecve(int fd, char *const argv[], char *const environment[])
{
    return EXEC(call_fexecve, false, "", argv, environment, .has_fd = true, .fd = fd);
}

EXPORT int execveat(int fd, const char *path, char *const argv[], char *const environment[],
                    int flags)
{
    return EXEC(call_execveat, false, path, argv, environment, .has_fd = true, .fd = fd,
                .flags = flags);
}

long exec_by_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e)
{
    if (number == SYS_execve)
        return execve((const char *)a, (char *const *)b, (char *const *)c);
    return execveat(a, (const char *)b, (char *const *)c, (char *const *)d, e);
}

static int exec_list(struct launch launch, const char *first, va_list rest)
{
    size_t count = 1;
    va_list again;

    va_copy(again, rest);
    for (const char *word = first; word; word = va_arg(again, const char *))
        count++;
    va_end(again);

    char *argv[count];

    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    launch.kind = GREETING_EXEC;
    launch.argv = argv;
    launch.environment = launch.call == call_execve ? va_arg(rest, char *const *) : environ;
    return run(&launch);
}

#define LIST_WRAPPER(name, function, searches)                                                     \
    EXPORT int name(const char *file, const char *first, ...)                                      \
    {                                                                                              \
        va_list rest;                                                                              \
                                                                                                   \
        va_start(rest, first);                                                                     \
        int result = exec_list(                                                                    \
            (struct launch){function, .searches_path = (searches), .path = file}, first, rest);    \
                                                                                                   \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

LIST_WRAPPER(execl, call_execv, false)
LIST_WRAPPER(execlp, call_execv, true)
LIST_WRAPPER(execle, call_execve, false)

/* Children that libc makes, with an exec that no wrapper sees. */

static int call_posix_spawn(const struct launch *launch, char *const *environment)
{
    return (launch->searches_path ? next.posix_spawnp : next.posix_spawn)(
        launch->child, launch->path, launch->actions, launch->attributes, launch->argv,
        environment);
}

#define SPAWN_WRAPPER(name, searches)                                                              \
    EXPORT int name(pid_t *child, const char *file, const posix_spawn_file_actions_t *actions,     \
                    const posix_spawnattr_t *attributes, char *const argv[],                       \
                    char *const environment[])                                                     \
    {                                                                                              \
        return run(&(struct launch){call_posix_spawn, GREETING_SPAWN, searches, file, argv,        \
                                    environment, .child = child ?: &(pid_t){0}, actions,           \
                                    attributes});                                                  \
    }

SPAWN_WRAPPER(posix_spawn, false)
SPAWN_WRAPPER(posix_spawnp, true)

/* The shell inherits the filter, and libc gives it no environment but the program's own. */
static void turn_off_in_environment(void)
{
    static char off[] = SESSION_VARIABLE "=" SESSION_OFF;

    for (char **entry = environ; entry && *entry; entry++)
        if (after_prefix(*entry, SESSION_VARIABLE "="))
            *entry = off;
}

/* The shell's pid stays unknown, so memscope judges by its file and the environment. */
static void announce_shell(void)
{
    const struct launch shell = {.kind = GREETING_SHELL, .path = "/bin/sh"};
    struct session *session = current_session();
    uint8_t verdict;

    if (is_followed(session, shell.kind))
        conclude(
            announce(session, &shell,
                     preloads_library(environ) &&
                         invites_to(find_variable(environ, SESSION_VARIABLE), &session->invitation),
                     &verdict),
            -1);
    else if (session)
        count_problem(session, PROBLEM_CHILD_UNWANTED);
    if (load_relaxed(&is_sandboxed))
        turn_off_in_environment();
}

EXPORT int system(const char *command)
{
    announce_shell();
    return next.system(command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    announce_shell();
    return next.popen(command, mode);
}

long fork_by_syscall(uintptr_t flags, uintptr_t c, uintptr_t d, uintptr_t e)
{
    before_fork();

    long child = next.syscall(SYS_clone, flags, 0, c, d, e);

    if (child)
        after_fork_in_parent();
    else
        after_fork_in_child();
    return child;
}

/* The end. */

/* NULL if nobody wants to hear of it. */
static struct session *session_for_exit(void)
{
    struct session *session =
        has_session() && raw_syscall(SYS_getpid) == process_id ? current_session() : NULL;

    return session && thread.wanted != WANT_NOTHING ? session : NULL;
}

void note_exit(void)
{
    struct session *session = session_for_exit();
    struct patience patience = {0};

    if (!session)
        return;
    ask_in(session, RECORD_EXITING);
    while (load_acquire(&session->channel->holds_exit) && keep_waiting(session, &patience))
        nap_on(&session->channel->holds_exit, true);
}

static void note_exit_last(void *unused)
{
    (void)unused;
    note_exit();
}

/*
 * Other libraries' destructors are still to run, and a scan must see what they lose. glibc calls a
 * handler that is registered now once they have. musl would never call it.
 */
__attribute__((destructor)) static void destruct(void)
{
    const struct session *session = session_for_exit();
    bool is_glibc = next.__register_atfork;

    if (!session || !session->settings.scans_at_exit || !is_glibc ||
        next.__cxa_atexit(note_exit_last, NULL, NULL))
        note_exit();
}

EXPORT void _exit(int status)
{
    note_exit();
    if (next._exit)
        next._exit(status);
    for (;;)
        raw_syscall6(SYS_exit_group, status, 0, 0, 0, 0, 0);
}

EXPORT void _Exit(int status) __attribute__((alias("_exit"), nothrow, leaf));
