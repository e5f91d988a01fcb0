/*
 * Reads the target's stack for walk_step(). A read costs much the same for one word as for many, so
 * the reader keeps a window: a copy of up to STACK_WINDOW bytes above the last return address.
 */

static inline bool in_window(struct stack_reader *reader, u64 address)
{
    return address - reader->base < reader->size && address % 8 == 0;
}

static inline u64 window_word(struct stack_reader *reader, u64 address)
{
    return *(u64 *)((char *)reader->words + ((address - reader->base) & (STACK_WINDOW - 8)));
}

static inline u64 stack_peek(struct stack_reader *reader, u64 address)
{
    return in_window(reader, address) ? window_word(reader, address) : user_word(address);
}

static inline bool stack_has(struct stack_reader *reader, u64 address)
{
    u64 word;

    (void)reader;
    return read_user(&word, sizeof(word), (void *)address) == 0;
}

/* Moves the window if need be. It stops at the page's end, since the next page may be unmapped. */
static inline u64 stack_word(struct stack_reader *reader, u64 address)
{
    if (!in_window(reader, address)) {
        u64 size = PAGE_SIZE - address % PAGE_SIZE;

        if (address % 8)
            return user_word(address);
        opaque(size);
        if (size > STACK_WINDOW)
            size = STACK_WINDOW;
        reader->base = address;
        reader->size = size;
        read_user(reader->words, size, (void *)address);
    }
    return window_word(reader, address);
}
