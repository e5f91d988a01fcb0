/* Walks the calling thread's Python frames, and sends them ahead of a record that has a stack. */
#pragma once

#include "preload/library/python/python_memory.h"
#include "preload/library/writer.h"

#pragma GCC visibility push(hidden)

/* The bytes that each writer needs for its struct last_python. */
size_t last_python_size(const struct settings *settings);

/* Called after the native walk, which gave `native`. Gives FLAG_PYTHON, or 0 for no frames. */
uint8_t send_python_stack(struct writer *writer, union record_header native);

/*
 * Lists the words on which the latest walk has rested, each readable if those before it stand.
 * `flags` are its record's. Gives their number, or -1 if there is no such list within `room`.
 */
int copy_python_checks(struct stack_check *checks, uint32_t room, const struct writer *writer,
                       uint8_t flags);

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

/* What copy_python_checks() gives holds for as long as this stays the same. */
INLINE uint64_t python_stamp(void)
{
    return recall_epoch(0) + (load_acquire(&python_memory.unmappings) << 32);
}

INLINE void forget_code_at(uint64_t address)
{
    if (unlikely(python_recall(PLAIN_READER, address, 0)))
        store_relaxed(&recalled_at(PLAIN_READER, address)->id, 0);
}

/* A new block may lie where a code object was. */
INLINE void note_python_block(const struct session *session, uint64_t block, uint64_t size)
{
    const struct python_layout *layout = &session->channel->python.layout;

    if (size >= layout->code_size && !layout->code_version) {
        forget_code_at(block);
        forget_code_at(block + PYTHON_DEBUG_HEADER);
    }
}

/* While a thread reads frames, the end of the interpreter waits to unmap them. */
INLINE void set_reading_python(struct writer *writer, bool is_reading)
{
    store_release(&writer->python.is_walking, is_reading);
    signal_fence();
}
