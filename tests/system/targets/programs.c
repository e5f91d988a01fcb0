/*
 * programs HOW PROGRAM ARGUMENT...: holds 30 MB, and meanwhile runs the program in that way.
 * programs hold: holds 20 MB for a moment, and leaves 1,009 bytes.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "scenario.h"

FRAME static int child_holds(void)
{
    void *block = malloc(20000003);

    USE(block);
    free(realloc(malloc(1009), 2003));
    USE(malloc(1009));
    free(block);
    return 0;
}

static int run_clone(void *argv)
{
    return execv(*(char **)argv, argv);
}

static pid_t start(const char *how, char **argv)
{
    static char stack[1 << 16];
    char *cleared[] = {NULL}, line[4096];
    pid_t child = -1;

    snprintf(line, sizeof(line), "%s %s", argv[0], argv[1]);
    if (!strcmp(how, "spawn") || !strcmp(how, "spawn_cleared"))
        posix_spawn(&child, argv[0], NULL, NULL, argv, strchr(how, '_') ? cleared : environ);
    else if (!strcmp(how, "system"))
        exit(system(line));
    else if (!strcmp(how, "popen"))
        exit(pclose(popen(line, "r")));
    else if (!strcmp(how, "clone"))
        child = clone(run_clone, stack + sizeof(stack), SIGCHLD, argv);
    else if (!strcmp(how, "vfork") && (child = vfork()) == 0)
        _exit(execvp(argv[0], argv));
    else if (!strcmp(how, "syscall") && (child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0)
        _exit(syscall(SYS_execve, argv[0], argv, environ));
    else if (!strcmp(how, "execl") && (child = fork()) == 0)
        _exit(execl(argv[0], argv[0], argv[1], NULL));
    else if (!strcmp(how, "fexecve") && (child = fork()) == 0)
        _exit(fexecve(open(argv[0], O_RDONLY), argv, environ));
    else if (!strcmp(how, "cleared") && (child = fork()) == 0)
        _exit(execle(argv[0], argv[0], argv[1], NULL, cleared));
    else if (!strcmp(how, "undumpable") && !prctl(PR_SET_DUMPABLE, 0) && (child = fork()) == 0)
        _exit(child_holds());
    else if (!strcmp(how, "raw_fork") && (child = _Fork()) == 0)
        _exit(child_holds());
    return child;
}

FRAME int main(int argc, char **argv)
{
    int status = 1;

    if (argc < 4)
        return child_holds();
    USE(malloc(30000001));
    execl("/no/such/program", "missing", NULL);
    execl("/etc/passwd", "not a program", NULL);
    waitpid(start(argv[1], argv + 2), &status, 0);
    return status != 0;
}
