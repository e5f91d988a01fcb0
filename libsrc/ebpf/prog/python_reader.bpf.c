/* Reads the interpreter's memory for python/frame_walk.h. */

struct python_reader {
    u8 copy[256 + 8]; /* any offset of a layout lies within it, as the verifier can see */
};

static inline u64 python_word(struct python_reader *reader __attribute__((unused)), u64 address)
{
    return user_word(address);
}

static inline const u8 *python_view(struct python_reader *reader, u64 address, u8 size)
{
    const u8 *view = read_user(reader->copy, size, (void *)address) ? NULL : reader->copy;

    /* Or the caller would test the helper's result, which Linux 6.1 cannot tie to the pointer. */
    opaque(view);
    return view;
}

/* Beside the cost of a probe, that would save little. */
#define python_recall(reader, address, version) 0
