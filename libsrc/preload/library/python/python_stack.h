/* Walks the calling thread's Python frames, and sends them ahead of a record that has a stack. */
#pragma once

#include "preload/library/writer.h"

#pragma GCC visibility push(hidden)

/* The bytes that each writer needs for its struct last_python. */
size_t last_python_size(const struct settings *settings);

/*
 * Called after the native walk, which gave `native`. `block` is the new one, or 0 for a mapping.
 * Gives FLAG_PYTHON, or 0 if the thread has no frames.
 */
uint8_t send_python_stack(struct writer *writer, union record_header native, uint64_t block,
                          uint64_t size);

/* Before the code at `caller` unmaps these addresses. */
void python_memory_goes(const struct session *session, uint64_t caller, uint64_t start,
                        uint64_t size);

/* After the loader may have unmapped a library, to which an old thread state may still point. */
void python_modules_have_changed(void);

#pragma GCC visibility pop

INLINE bool runs_python(const struct session *session)
{
    return load_acquire(&session->channel->runs_python);
}
