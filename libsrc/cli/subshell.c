#include "cli/subshell.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/signals.h"

/* If so, Ctrl+C has reached the child as well as us. */
static bool in_foreground(void)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);

    return terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
}

static int await_child(pid_t pid, struct error *err)
{
    AUTO_CLOSE int exited = (int)syscall(SYS_pidfd_open, pid, 0);
    int status;

    while (exited >= 0 && !interrupted() && !await_event(-1, exited, NO_DEADLINE))
        continue;
    if (told_to_end() || (interrupted() && !in_foreground()))
        kill(pid, SIGTERM);
    if (waitpid(pid, &status, 0) < 0)
        return fail(err, "cannot wait for sh: %m");
    return status;
}

/* The reader may leave early, as a pager does. */
static void feed(int fd, const char *input, size_t size)
{
    for (ssize_t sent; size && (sent = write(fd, input, size)) > 0; size -= sent)
        input += sent;
}

int subshell_run(const char *line, const char *input, size_t size, struct error *err)
{
    char *argv[] = {"sh", "-c", (char *)line, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];
    pid_t pid;

    if (input && pipe2(ends, O_CLOEXEC))
        return fail(err, "cannot make a pipe: %m");
    posix_spawn_file_actions_init(&actions);
    if (input)
        posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    int cause = posix_spawn(&pid, "/bin/sh", &actions, NULL, argv, environ);

    posix_spawn_file_actions_destroy(&actions);
    if (input) {
        close(ends[0]);
        feed(ends[1], input, size);
        close(ends[1]);
    }
    return cause ? fail(err, "cannot run /bin/sh: %s", strerror(cause)) : await_child(pid, err);
}
