/* A link that holds many uprobes (Linux 6.6), which Debian 12's libbpf and headers do not know. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    ATTACH_UPROBE_MULTI = 48
};

struct multi_link {
    int program, pid;
    const char *path;
    const uint64_t *offsets, *cookies;
    uint32_t count;
    bool on_return;
};

/* Gives a descriptor, or -1 with errno. */
int multi_link_create(const struct multi_link *link);
