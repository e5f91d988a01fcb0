/* With -t: one moment of an allocator call. BPF programs include this too. */
#pragma once

#include <stdint.h>

struct traced_call {
    enum {
        CALL_ALLOC_ENTERED,
        CALL_ALLOC_EXITED,
        CALL_FREE_ENTERED
    } what;
    char comm[16];
    int32_t tid;
    uint32_t cpu;
    uint64_t time_ns, address, size;
};
