#pragma once

#include "heap/dump/dump.h"

/* A server's only pointer to a connection may be the one that it gave to epoll_ctl(). Adds those.
 */
void epoll_find_pointers(struct dump *dump, struct scan_limits *limits);
