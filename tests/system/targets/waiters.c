/* Each scenario blocks in a call that a ptrace stop ends with EINTR, and exits with its errno. */
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "scenario.h"

static void on_signal(int number)
{
    USE(number);
}

FRAME void in_epoll_wait(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0);

    signal(SIGUSR1, on_signal);
    epoll_ctl(epoll, EPOLL_CTL_ADD, 0, &event);
    _exit(epoll_wait(epoll, &event, 1, -1) < 0 ? errno : 0);
}

FRAME void in_sigwaitinfo(void)
{
    sigset_t wanted;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    _exit(sigwaitinfo(&wanted, NULL) < 0 ? errno : 0);
}

FRAME void in_recv(void)
{
    struct timeval timeout = {600};
    int sockets[2];
    char byte;

    signal(SIGUSR1, on_signal);
    socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    _exit(recv(sockets[0], &byte, 1, 0) < 0 ? errno : 0);
}

SCENARIOS(SCENARIO(in_epoll_wait), SCENARIO(in_recv), SCENARIO(in_sigwaitinfo))
