#include "unwind/walk.h"

static uint8_t stack_byte(const struct stack_reader *reader, uint64_t address)
{
    vec_each (piece, &reader->pieces)
        if (address - piece->address < PIECE_SIZE)
            return piece->bytes[address - piece->address];
    return 0;
}

static uint64_t stack_word(const struct stack_reader *reader, uint64_t address)
{
    uint64_t word = 0;

    vec_each (piece, &reader->pieces) {
        if (address - piece->address <= PIECE_SIZE - sizeof(word)) {
            memcpy(&word, piece->bytes + (address - piece->address), sizeof(word));
            return word;
        }
    }
    for (unsigned i = 0; i < sizeof(word); i++)
        word |= (uint64_t)stack_byte(reader, address + i) << 8 * i;
    return word;
}

static bool stack_has(const struct stack_reader *reader, uint64_t address)
{
    vec_each (piece, &reader->pieces)
        if (address - piece->address <= PIECE_SIZE - sizeof(uint64_t))
            return true;
    return false;
}

#define stack_peek stack_word
#include ARCH_STEP_HEADER

enum stack_end walk_copy(struct walk *walk, struct stack_reader *reader, size_t limit,
                         frame_list *frames, pointer_list *pointers, rule_finder *find_rule,
                         void *context)
{
    for (uint64_t rule; find_rule(walk_place(walk), &rule, context);) {
        if (frames->count >= limit)
            return END_TOO_DEEP;
        vec_push(frames, walk->pc | (walk->interrupted ? FRAME_INTERRUPTED : 0));
        vec_push(pointers, walk->sp);

        enum walk_step step = walk_step(walk, reader, rule);

        if (step != STEP_ON)
            return step == STEP_ROOT ? END_WHOLE : END_STUCK;
    }
    return END_STUCK;
}
