/* The control message by which one or two descriptors cross a Unix socket. */
#pragma once

#include <sys/socket.h>

union rights {
    struct {
        char room_for_header[CMSG_LEN(0)];
        int fds[2];
    };
    struct cmsghdr header;
};

static inline union rights rights_of(int count, int first, int second)
{
    union rights rights = {.fds = {first, second}};

    rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    return rights;
}
