#include "preload/library/joining.h"

#include <errno.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "preload/library/loader.h"
#include "preload/library/memory_locks.h"
#include "preload/library/next.h"
#include "preload/library/python/python_stack.h"
#include "preload/library/stacks/rule_cache.h"
#include "preload/library/stacks/stack.h"
#include "preload/library/stacks/stack_cache.h"
#include "preload/rights.h"

enum {
    WELCOME_NAPS = 100,
    NEVER_RELEASED = 127,
};

struct doorbell *doorbell_create(void)
{
    int id = raw_syscall(SYS_shmget, IPC_PRIVATE, sizeof(struct doorbell), 0600);
    unsigned long place = id < 0 ? -1UL : (unsigned long)raw_syscall(SYS_shmat, id);
    struct doorbell *doorbell = place > -4096UL ? NULL : (void *)place;

    if (id >= 0)
        raw_syscall(SYS_shmctl, id, IPC_RMID);
    if (doorbell) {
        store_relaxed(&doorbell->rings, DOORBELL_RING);
        doorbell->is_bypassed = is_bypassed;
        doorbell->version = PROTOCOL_VERSION;
    }
    return doorbell;
}

/* The socket does not block, so that a full queue at a stopped memscope is a failure in the end. */
static int connect_patiently(int socket, const struct sockaddr_un *address, size_t length)
{
    const uint32_t never = 0;

    for (int i = 0; i < WELCOME_NAPS; i++) {
        int error = raw_syscall(SYS_connect, socket, address, length);

        if (error != -EAGAIN)
            return error;
        nap_on(&never, never);
    }
    return -ETIMEDOUT;
}

int greet(const struct invitation *invitation, struct greeting greeting, int program)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = sizeof(sa_family_t) + write_address(address.sun_path, invitation->address);
    union rights rights = rights_of(1, program, -1);
    struct iovec part = {&greeting, sizeof(greeting)};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = program < 0 ? 0 : sizeof(rights)};
    int socket = raw_syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK);

    greeting.version = PROTOCOL_VERSION;
    greeting.secret = invitation->library_secret;
    greeting.pid = raw_syscall(SYS_getpid);
    if (socket < 0)
        return socket;

    int result = connect_patiently(socket, &address, length)
                     ?: raw_syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL);

    if (result >= 0)
        return socket;
    raw_syscall(SYS_close, socket);
    return result;
}

static void send_outcome(int socket, uint8_t outcome)
{
    raw_syscall(SYS_sendto, socket, &outcome, sizeof(outcome), MSG_NOSIGNAL);
}

bool nap_on_socket(int socket)
{
    struct pollfd wanted = {.fd = socket, .events = POLLIN};
    struct timespec nap = {.tv_nsec = NAP_MS * 1000000L};
    long ready;

    /* The kernel leaves the rest of the time in `nap`. */
    do
        ready = raw_syscall(SYS_ppoll, &wanted, 1, &nap);
    while (ready == -EINTR);
    return ready;
}

/*
 * A worker that has dropped its privileges still shares its parent's doorbell. So whoever answers
 * there must be root, our own user, or outside our pid namespace.
 */
static bool may_watch_us(int socket)
{
    struct ucred peer = {.pid = -1, .uid = -1};
    socklen_t size = sizeof(peer);

    raw_syscall(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return !peer.uid || !peer.pid || peer.uid == (uid_t)raw_syscall(SYS_geteuid);
}

static bool await_answer(int socket)
{
    for (int i = 0; i < WELCOME_NAPS; i++)
        if (nap_on_socket(socket))
            return true;
    return false;
}

/* The descriptors stay -1 if none came. */
static bool receive_welcome(int socket, struct welcome *welcome, int fds[2])
{
    union rights rights = {.fds = {-1, -1}};
    struct iovec part = {welcome, sizeof(*welcome)};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof(rights)};

    long size = raw_syscall(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC);

    if (size < 0 || rights.header.cmsg_type != SCM_RIGHTS)
        return false;
    fds[0] = rights.fds[0];
    fds[1] = rights.fds[1];
    return size == sizeof(*welcome) && fds[1] >= 0;
}

static size_t whole_pages(size_t size)
{
    size_t page = getauxval(AT_PAGESZ);

    return (size + page - 1) & -page;
}

static bool map_session(struct session *session, const int fds[2])
{
    const struct settings *settings = &session->settings;
    size_t page = whole_pages(1), channel = whole_pages(channel_size(settings));
    size_t cache = RULE_CACHE_SIZE * sizeof(struct cached_rule);
    size_t writers = settings->ring_count * sizeof(struct writer);
    size_t stack_caches = settings->ring_count * sizeof(struct stack_cache_memory);

    if (session->memory)
        raw_syscall(SYS_munmap, session->memory, session->size);
    session->shared_size = page + channel;
    session->size = session->shared_size + page + cache + writers + stack_caches +
                    settings->ring_count * (last_stack_size(settings) + last_python_size(settings));
    session->memory = map_zeros(NULL, session->size);
    if (!session->memory)
        return false;

    char *wiped = session->memory + session->shared_size;

    session->control = map_unlocked(session->memory, page, MAP_SHARED, fds[0]);
    session->channel = map_unlocked(session->memory + page, channel, MAP_SHARED, fds[1]);
    session->is_ours = (bool *)wiped;
    session->rule_cache = (void *)(wiped + page);
    session->writers = (void *)(wiped + page + cache);
    session->stack_caches = (void *)(wiped + page + cache + writers);
    session->stack_memory = wiped + page + cache + writers + stack_caches;
    session->python_memory =
        session->stack_memory + settings->ring_count * last_stack_size(settings);
    /* A core dump would touch every page, and a huge page would be mostly waste. */
    raw_syscall(SYS_madvise, session->memory, session->size, MADV_DONTDUMP);
    raw_syscall(SYS_madvise, wiped, session->size - session->shared_size, MADV_NOHUGEPAGE);
    *wiped = true;
    if (session->control && session->channel &&
        raw_syscall(SYS_madvise, wiped, page, MADV_WIPEONFORK) == 0)
        return true;
    raw_syscall(SYS_munmap, session->memory, session->size);
    session->memory = NULL;
    return false;
}

static bool is_cramped(void)
{
    struct rlimit limit = {0};

    raw_syscall(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit);
    return limit.rlim_cur != RLIM_INFINITY;
}

int session_open(struct session *session, const struct invitation *invitation,
                 enum greeting_kind kind, uint32_t parent)
{
    struct greeting greeting = {.kind = kind, .parent = parent, .is_cramped = is_cramped()};
    uint64_t before = monotonic_time();
    int socket = greet(invitation, greeting, -1), fds[2] = {-1, -1};
    struct welcome welcome = {0};

    if (socket < 0)
        return socket;

    bool is_answered = await_answer(socket);
    bool is_welcome = is_answered && receive_welcome(socket, &welcome, fds) &&
                      welcome.secret == invitation->memscope_secret &&
                      (kind != GREETING_ANSWER || may_watch_us(socket));

    if (is_welcome) {
        uint64_t after = monotonic_time();

        session->invitation = *invitation;
        session->settings = welcome.settings;
        session->time_offset = welcome.time - before <= after - before ? 0 : welcome.time - after;
        store_relaxed(&session->owned_writers, 0);
        store_relaxed(&session->given_up_at, 0);
        is_welcome = map_session(session, fds);
    }
    for (int i = 0; i < 2; i++)
        if (fds[i] >= 0)
            raw_syscall(SYS_close, fds[i]);
    if (is_welcome)
        return socket;
    send_outcome(socket, OUTCOME_FAILED);
    raw_syscall(SYS_close, socket);
    return is_answered ? -ECONNREFUSED : -ETIMEDOUT;
}

void session_await_release(const struct session *session, int socket)
{
    struct pollfd wanted = {.fd = socket, .events = POLLIN};
    char byte = 0;

    send_outcome(socket, OUTCOME_JOINED);
    while (session->settings.holds && raw_syscall(SYS_ppoll, &wanted, 1) == -EINTR)
        ;
    if (session->settings.holds && raw_syscall(SYS_read, socket, &byte, 1) != 1)
        raw_syscall(SYS_exit_group, NEVER_RELEASED);
    raw_syscall(SYS_close, socket);
}

void session_close(struct session *session)
{
    map_zeros(session->memory, session->shared_size);
}
