/* What a source that only helps another hands over, in place of adding it up. */
#pragma once

#include "account/account.h"

struct relayed {
    enum {
        RELAYED_ALLOC,
        RELAYED_FREE,
        RELAYED_MAPPING,
        RELAYED_MEMORY,
        RELAYED_END, /* of the space */
    } what;
    struct caller caller; /* its numbers, and `stack`, are those of the helper's own account */
    uint32_t stack;
    uint64_t address, size;
    union {
        bool is_wrapped; /* the preloaded library can see calls of the function that made it */
        struct {
            uint64_t born;
            bool is_temporary;
        } freed;
        struct {
            uint64_t address, size, entered;
        } unmapped;
        struct proc_memory memory;
        int wait_status;
    };
};

typedef VEC(struct relayed) relayed_list;
