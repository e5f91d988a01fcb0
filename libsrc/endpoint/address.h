/* Where the endpoint listens: a TCP address or a Unix socket. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/error.h"

struct address {
    struct sockaddr_storage socket;
    socklen_t size;
    struct stat file; /* of a Unix socket, once we have made it */
};

/* HOST:PORT, [IPV6]:PORT, :PORT for loopback, or a path. */
int address_parse(struct address *address, const char *text, struct error *err);

static inline bool address_is_unix(const struct address *address)
{
    return address->socket.ss_family == AF_UNIX;
}

/* Whether only this machine can reach it. */
bool address_is_local(const struct address *address);

/* Gives a listening socket, and fills in a port that was 0. Only its owner may use a Unix one. */
int address_listen(struct address *address, struct error *err);

/* Removes the Unix socket that address_listen() made, if it is still there. */
void address_remove(const struct address *address);

/* As a URL, or a path. The caller frees it. */
char *address_text(const struct address *address);
