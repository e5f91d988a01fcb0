/* Reading the target's stack, for step.h. A read costs much the same for 8 bytes as for 512. */

#define NO_WINDOW 1

static inline bool in_window(struct stack_reader *reader, u64 address)
{
    return (address & ~(u64)(STACK_WINDOW - 8)) == reader->base && address % 8 == 0;
}

static inline u64 window_word(struct stack_reader *reader, u64 address)
{
    return *(u64 *)((char *)reader->words + (address & (STACK_WINDOW - 8)));
}

static inline u64 stack_peek(struct stack_reader *reader, u64 address)
{
    return in_window(reader, address) ? window_word(reader, address) : user_word(address);
}

/* The window is aligned, so it never reaches into a page that is absent. */
static inline u64 stack_word(struct stack_reader *reader, u64 address)
{
    if (!in_window(reader, address)) {
        if (address % 8)
            return user_word(address);
        reader->base = address & -(u64)STACK_WINDOW;
        read_user(reader->words, STACK_WINDOW, (void *)reader->base);
    }
    return window_word(reader, address);
}
