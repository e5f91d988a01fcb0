/* Walks the calling thread's stack, and sends it with a record. */
#pragma once

#include "preload/library/writer.h"

#pragma GCC visibility push(hidden)

/* The bytes that each writer needs for its struct last_stack. */
size_t last_stack_size(const struct settings *settings);

void send_allocation(struct session *session, struct origin origin, uint8_t flags, uint64_t address,
                     uint64_t size);

struct mapping_call {
    uint64_t address, size, old_address, old_size;
    uint64_t entered;
    uintptr_t function; /* if not 0, a frame to put below the caller's */
};

/* The new range is counted only if there is an `origin`. */
void send_mapping(struct session *session, const struct origin *origin,
                  const struct mapping_call *call);

#pragma GCC visibility pop
