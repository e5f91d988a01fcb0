#include "preload/host.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"
#include "preload/rights.h"
#include "process/namespaces.h"

enum {
    MAX_STRANGERS = 256, /* a process can connect, and then say nothing */
    EXACT_RING_WORDS = 1 << 17,
    SMALL_RING_WORDS = 1 << 14, /* four of the longest records fit */
    FEWEST_RINGS = 32,
    CRAMPED_RINGS = 8,
    MAX_ROWS = 1 << 20,
    CRAMPED_ROWS = 1 << 17,
};

/* Sealed, since a process that shrank it could kill memscope with SIGBUS. */
static void *share(const char *name, size_t size, int *fd)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0 || ftruncate(*fd, size) ||
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        return NULL;

    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

void arrival_deinit(struct arrival *arrival)
{
    close_pointer(&arrival->program);
    close_pointer(&arrival->socket);
    if (arrival->channel)
        munmap(TAKE(arrival->channel), channel_size(&arrival->settings));
}

/* Greeting. */

static struct settings settings_for(struct host *host, const struct greeting *greeting, bool holds)
{
    struct settings settings = host->settings;
    bool is_small = greeting->is_cramped || settings.period;

    settings.id = ++host->channels_made;
    settings.holds = holds;
    settings.max_rows = greeting->is_cramped ? CRAMPED_ROWS : MAX_ROWS;
    settings.ring_words = is_small ? SMALL_RING_WORDS : EXACT_RING_WORDS;
    if (greeting->is_cramped)
        settings.ring_count = CRAMPED_RINGS;
    while (settings.ring_words < 4 * (2 * settings.max_depth + record_words[RECORD_MAPPING] + 1))
        settings.ring_words *= 2;
    return settings;
}

static bool welcome(struct host *host, struct arrival *arrival)
{
    AUTO_CLOSE int fd = -1;
    struct welcome welcome = {host->invitation.memscope_secret, .settings = arrival->settings};

    arrival->channel = share("memscope-channel", channel_size(&arrival->settings), &fd);
    if (!arrival->channel)
        return false;
    atomic_store(&arrival->channel->canary, PROTOCOL_VERSION);

    union rights rights = rights_of(2, host->control_fd, fd);
    struct iovec part = {&welcome, sizeof(welcome)};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof(rights)};

    welcome.time = monotonic_ns();
    /* Whether a process that has hung up is dead or has given up, its socket will tell. */
    return sendmsg(arrival->socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 || errno == EPIPE ||
           errno == ECONNRESET;
}

static bool read_greeting(struct host *host, struct arrival *arrival)
{
    struct greeting *greeting = &arrival->greeting;
    union rights rights = {.fds = {-1, -1}};
    struct iovec part = {greeting, sizeof(*greeting)};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t size = recvmsg(arrival->socket, &message, MSG_CMSG_CLOEXEC);
    struct ucred peer;

    arrival->program = rights.fds[0];
    if (size != sizeof(*greeting) || greeting->version != PROTOCOL_VERSION ||
        greeting->secret != host->invitation.library_secret || greeting->kind >= GREETING_KINDS ||
        getsockopt(arrival->socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}))
        return false;
    arrival->pid = peer.pid;
    arrival->time = kernel_now();
    if (peer.pid <= 0 || peer.pid == getpid())
        return false;

    pid_t session = getsid(peer.pid);

    map_insert(&host->users, peer.uid, NULL);
    map_insert(&host->family, peer.pid, NULL);
    if (session > 0)
        map_insert(&host->family, session, NULL);
    return true;
}

static void take_greeting(struct host *host, int socket)
{
    CLEANUP(arrival_deinit) struct arrival arrival = {.socket = socket, .program = -1};

    if (!read_greeting(host, &arrival))
        return;

    LOCKED(&host->lock);
    uint64_t *holds = map_find(&host->admitted, arrival.pid);
    bool joins = arrival.greeting.kind <= GREETING_ANSWER;

    if (!holds && !host->settings.wants_children)
        return;
    if (joins)
        arrival.settings = settings_for(host, &arrival.greeting, holds && TAKE_LEAVING(*holds, 0));
    if (joins && !welcome(host, &arrival))
        host->turned_away++;
    else
        vec_push(&host->arrivals, TAKE_LEAVING(arrival, NO_ARRIVAL));
    wake_up(host->wake_fd);
}

static void watch(struct host *host, int fd)
{
    epoll_ctl(host->sockets, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
}

/* False if the socket is none of them. */
static bool forget_stranger(struct host *host, int socket)
{
    vec_each (each, &host->strangers) {
        if (*each == socket) {
            epoll_ctl(host->sockets, EPOLL_CTL_DEL, socket, NULL);
            memmove(each, each + 1, (vec_last(&host->strangers) - each) * sizeof(*each));
            host->strangers.count--;
            return true;
        }
    }
    return false;
}

/*
 * Anyone can connect to an abstract socket. A target may change its user and then fork, and its
 * child is known by the session id, which no unrelated process can take.
 */
static bool is_related(struct host *host, int socket)
{
    struct ucred peer;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}))
        return false;
    if (!peer.uid || peer.uid == geteuid() || map_find(&host->users, peer.uid))
        return true;
    if (peer.pid <= 0)
        return false;

    pid_t session = getsid(peer.pid);
    LOCKED(&host->lock);

    return map_find(&host->admitted, peer.pid) || map_find(&host->family, peer.pid) ||
           (session >= 0 &&
            (session == getsid(0) || (session && map_find(&host->family, session))));
}

static void open_door(struct host *host, int door)
{
    int socket = accept4(door, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (socket < 0 && (errno == EMFILE || errno == ENFILE))
        usleep(NAP_MS * 1000);
    if (socket < 0)
        return;
    if (!is_related(host, socket)) {
        close(socket);
        return;
    }
    if (host->strangers.count == MAX_STRANGERS) {
        int oldest = host->strangers.items[0];

        forget_stranger(host, oldest);
        take_greeting(host, oldest);
    }
    vec_push(&host->strangers, socket);
    watch(host, socket);
}

static void *greet_all(void *context)
{
    struct host *host = context;
    struct epoll_event event;

    while (!atomic_load(&host->is_stopping)) {
        if (epoll_wait(host->sockets, &event, 1, -1) <= 0 || event.data.fd == host->stop)
            continue;
        if (forget_stranger(host, event.data.fd))
            take_greeting(host, event.data.fd);
        else
            open_door(host, event.data.fd);
    }
    return NULL;
}

/* The control page. */

/* When this thread ends, for whatever reason, the kernel clears its id from the state. */
static void *listen_for_bell(void *context)
{
    struct host *host = context;
    _Atomic uint32_t *bell = &host->control->bell;

    host->robust_entry.next = &host->robust.list;
    host->robust.list.next = &host->robust_entry;
    host->robust.futex_offset = (intptr_t)&host->control->state - (intptr_t)&host->robust_entry;
    syscall(SYS_set_robust_list, &host->robust, sizeof(host->robust));
    host->owner = gettid();
    sem_post(&host->started);
    while (!atomic_load(&host->is_stopping)) {
        syscall(SYS_futex, bell, FUTEX_WAIT, 0, &(struct timespec){.tv_sec = 1});
        if (atomic_exchange(bell, 0)) {
            atomic_fetch_add(&host->control->heartbeat, 1);
            wake_up(host->wake_fd);
        }
    }
    return NULL;
}

void host_want(struct host *host, enum wanted wanted)
{
    host->wanted = wanted;
    atomic_store(&host->control->state, state_make(host->owner, wanted, ++host->changes));
}

bool host_check_control(struct host *host)
{
    if (atomic_load(&host->control->state) == state_make(host->owner, host->wanted, host->changes))
        return true;
    host_want(host, host->wanted);
    return false;
}

/* Setting up. */

static int make_socket(void *context)
{
    (void)context;
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static socklen_t make_address(struct sockaddr_un *address, uint64_t number)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return sizeof(sa_family_t) + write_address(address->sun_path, number);
}

int host_listen_beside(struct host *host, pid_t pid, struct error *err)
{
    AUTO_CLOSE int door = in_namespace(pid, "net", make_socket, NULL);
    struct sockaddr_un address;
    socklen_t length = make_address(&address, host->invitation.address);

    if (door < 0)
        return fail(err,
                    "cannot make a socket in the network namespace of pid %d: %m; run "
                    "memscope as root, or beside the process",
                    pid);
    if (bind(door, (struct sockaddr *)&address, length) || listen(door, SOMAXCONN))
        return errno == EADDRINUSE ? 0 : fail(err, "cannot listen on a Unix socket: %m");

    LOCKED(&host->lock);
    watch(host, door);
    vec_push(&host->doors, TAKE_FD(door));
    return 0;
}

bool host_is_listening(uint64_t number, pid_t pid)
{
    AUTO_CLOSE int socket = in_namespace(pid, "net", make_socket, NULL);
    struct sockaddr_un address;
    socklen_t length = make_address(&address, number);

    return connect(socket, (struct sockaddr *)&address, length) == 0 || errno == EAGAIN;
}

static int start(struct host *host, struct error *err)
{
    if (getrandom(&host->invitation, sizeof(host->invitation), 0) != sizeof(host->invitation))
        return fail(err, "cannot get random bytes: %m");

    AUTO_FREE char *name = xasprintf(CONTROL_NAME "%016" PRIx64, host->invitation.address);

    host->control = share(name, sizeof(struct control), &host->control_fd);
    if (!host->control || host->stop < 0 || host->sockets < 0)
        return fail(err, "cannot set up shared memory: %m; check ulimit -n and ulimit -f");
    watch(host, host->stop);
    if (host_listen_beside(host, getpid(), err))
        return -1;
    if (thread_start(&host->listener, listen_for_bell, host))
        return fail(err, "cannot start a thread: %m; raise the limit with ulimit -u");
    TEMP_FAILURE_RETRY(sem_wait(&host->started));
    host_want(host, WANT_NOTHING);
    if (thread_start(&host->greeter, greet_all, host))
        return fail(err, "cannot start a thread: %m; raise the limit with ulimit -u");
    host->has_greeter = true;
    return 0;
}

struct host *host_create(const struct settings *settings, int wake_fd, struct error *err)
{
    struct host *host = xcalloc(1, sizeof(*host));

    host->settings = *settings;
    host->settings.ring_count =
        MIN(MAX(4 * sysconf(_SC_NPROCESSORS_ONLN), FEWEST_RINGS), MAX_RINGS);
    host->control_fd = -1;
    host->wake_fd = wake_fd;
    host->stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    host->sockets = epoll_create1(EPOLL_CLOEXEC);
    pthread_mutex_init(&host->lock, NULL);
    sem_init(&host->started, 0, 0);
    if (start(host, err) == 0)
        return host;
    host_destroy(host);
    return NULL;
}

void host_destroy(struct host *host)
{
    if (!host)
        return;
    atomic_store(&host->is_stopping, true);
    wake_up(host->stop);
    if (host->has_greeter)
        pthread_join(host->greeter, NULL);
    if (host->owner) {
        host_want(host, WANT_TO_PART);
        atomic_store(&host->control->bell, 1);
        syscall(SYS_futex, &host->control->bell, FUTEX_WAKE, INT_MAX);
        pthread_join(host->listener, NULL);
    }
    if (host->control)
        munmap(host->control, sizeof(struct control));
    vec_each (arrival, &host->arrivals)
        arrival_deinit(arrival);
    vec_each (fd, &host->doors)
        close(*fd);
    vec_each (fd, &host->strangers)
        close(*fd);
    vec_deinit(&host->arrivals);
    vec_deinit(&host->doors);
    vec_deinit(&host->strangers);
    map_deinit(&host->admitted);
    map_deinit(&host->users);
    map_deinit(&host->family);
    close_pointer(&host->control_fd);
    close_pointer(&host->stop);
    close_pointer(&host->sockets);
    free(host);
}

void host_admit(struct host *host, pid_t pid, bool holds)
{
    LOCKED(&host->lock);
    *map_insert(&host->admitted, pid, NULL) = holds;
}

bool host_has_arrivals(struct host *host)
{
    LOCKED(&host->lock);
    return host->arrivals.count;
}

uint64_t host_take_arrivals(struct host *host, arrival_list *arrivals)
{
    LOCKED(&host->lock);
    vec_append(arrivals, host->arrivals.items, host->arrivals.count);
    host->arrivals.count = 0;
    return TAKE_LEAVING(host->turned_away, 0);
}
