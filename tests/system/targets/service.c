/* Prints the name of each signal that it gets. Only SIGWINCH ends it, with status 7. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(void)
{
    static const int awaited[] = {SIGHUP, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < sizeof(awaited) / sizeof(*awaited); i++)
        sigaddset(&set, awaited[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    setvbuf(stdout, NULL, _IONBF, 0);
    printf("serving %d\n", getpid());
    for (int number; (number = sigwaitinfo(&set, NULL)) != SIGWINCH;)
        if (number > 0)
            printf("got %s\n", sigabbrev_np(number));
    return malloc(3001) ? 7 : 1;
}
