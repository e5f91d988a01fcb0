#include "endpoint/address.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/output.h"
#include "base/units.h"

static const char *path_of(const struct address *address)
{
    return ((const struct sockaddr_un *)&address->socket)->sun_path;
}

static int parse_path(struct address *address, const char *path, struct error *err)
{
    struct sockaddr_un local = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof(local.sun_path))
        return fail(err, "a socket's path has at most %zu bytes; give a shorter one",
                    sizeof(local.sun_path) - 1);
    memcpy(local.sun_path, path, strlen(path) + 1);
    memcpy(&address->socket, &local, sizeof(local));
    address->size = sizeof(local);
    return 0;
}

static int parse_tcp(struct address *address, const char *text, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *host = copy, *port = strrchr(copy, ':');
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int64_t number;

    *port++ = '\0';
    if (parse_integer(port, 0, UINT16_MAX, &number, err))
        return fail(err, "'%s' is not a port; give a number up to %d", port, UINT16_MAX);
    if (*host == '[' && host[strlen(host) - 1] == ']')
        host++ [strlen(copy) - 1] = '\0';
    int failure = getaddrinfo(*host ? host : "127.0.0.1", port, &hints, &found);

    if (failure)
        return fail(err, "cannot find the host '%s' (%s); give one of this machine's addresses",
                    host, gai_strerror(failure));
    /* Every client of a name with both kinds of address tries IPv4. */
    const struct addrinfo *chosen = found;

    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    memcpy(&address->socket, chosen->ai_addr, chosen->ai_addrlen);
    address->size = chosen->ai_addrlen;
    freeaddrinfo(found);
    return 0;
}

int address_parse(struct address *address, const char *text, struct error *err)
{
    *address = (struct address){0};
    if (!text[strspn(text, "0123456789.")] || strstr(text, "://"))
        return fail(err, "'%s' is not an address; give HOST:PORT, :PORT or a socket's path", text);
    return (strchr(text, '/') || !strchr(text, ':') ? parse_path : parse_tcp)(address, text, err);
}

bool address_is_local(const struct address *address)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)&address->socket;
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)&address->socket)->sin6_addr;

    if (address->socket.ss_family == AF_INET)
        return ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return address_is_unix(address) || IN6_IS_ADDR_LOOPBACK(v6) ||
           (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

/* A run that was killed leaves its socket behind. Any other file stays. */
static void remove_if_stale(const struct address *address)
{
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat file;

    if (lstat(path_of(address), &file) == 0 && S_ISSOCK(file.st_mode) &&
        connect(probe, (const struct sockaddr *)&address->socket, address->size) &&
        errno == ECONNREFUSED)
        unlink(path_of(address));
}

static int bind_unix(struct address *address, int fd)
{
    remove_if_stale(address);
    /* The file takes its mode from the socket, so it is never open to others. */
    if (fchmod(fd, S_IRUSR | S_IWUSR) ||
        bind(fd, (struct sockaddr *)&address->socket, address->size))
        return -1;
    AUTO_CLOSE int file = open(path_of(address), O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (file < 0 || fstat(file, &address->file))
        return -1;
    if (S_ISSOCK(address->file.st_mode) && address->file.st_nlink == 1)
        give_to_sudo_user(file);
    return 0;
}

static int bind_tcp(struct address *address, int fd)
{
    return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
           bind(fd, (struct sockaddr *)&address->socket, address->size) ||
           getsockname(fd, (struct sockaddr *)&address->socket, &address->size);
}

int address_listen(struct address *address, struct error *err)
{
    AUTO_FREE char *text = address_text(address);
    AUTO_CLOSE int fd =
        socket(address->socket.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || (address_is_unix(address) ? bind_unix : bind_tcp)(address, fd) ||
        listen(fd, SOMAXCONN))
        return fail(err, "cannot listen on %s: %m; give --listen another address", text);
    return TAKE_FD(fd);
}

void address_remove(const struct address *address)
{
    struct stat now;

    if (S_ISSOCK(address->file.st_mode) && lstat(path_of(address), &now) == 0 &&
        now.st_dev == address->file.st_dev && now.st_ino == address->file.st_ino)
        unlink(path_of(address));
}

char *address_text(const struct address *address)
{
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    if (address_is_unix(address))
        return xstrdup(path_of(address));
    getnameinfo((const struct sockaddr *)&address->socket, address->size, host, sizeof(host), port,
                sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
    return xasprintf(strchr(host, ':') ? "http://[%s]:%s/" : "http://%s:%s/", host, port);
}
