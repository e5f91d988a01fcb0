/* An allocation or a free, as a source hands it to account_apply_calls(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct heap_call {
    uint64_t time, address;
    uint64_t size; /* this and the stack are an allocation's only */
    uint32_t stack;
    uint16_t cpu;
    bool is_free;
    bool is_temporary; /* a free at the address of the thread's latest block */
};
