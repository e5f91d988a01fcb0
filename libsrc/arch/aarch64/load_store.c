/*
 * Decodes arm64's loads and stores. One of them may move two registers and change its base as well,
 * which makes up to three parts of one move each.
 */
#include "arch/aarch64/encoding.h"

enum indexing {
    AT_OFFSET,
    POST_INDEX, /* accesses the base, and then adds the offset to it */
    PRE_INDEX,  /* adds the offset to the base, and then accesses that */
};

struct transfer {
    bool loads, is_vector;
    unsigned count; /* of registers */
    int registers[2];
    struct operand memory; /* of the first */
    enum indexing indexing;
};

static void move_one(const struct transfer *transfer, unsigned which, struct instruction *out)
{
    struct operand memory = transfer->memory;
    int number = transfer->registers[which];

    memory.in_memory = true;
    memory.offset = (transfer->indexing == AT_OFFSET ? memory.offset : 0) + which * memory.size;
    if (transfer->is_vector && transfer->loads)
        set_operation(out, OP_OTHER, left_out(0), memory);
    else if (transfer->is_vector)
        set_operation(out, OP_OTHER, memory, left_out(memory.size));
    else if (transfer->loads)
        set_operation(out, OP_MOVE, destination(number, memory.size == WORD ? WORD : 4), memory);
    else
        set_operation(out, OP_MOVE, memory, register_or_zero(number, memory.size));
}

static unsigned split(const struct transfer *transfer, unsigned part, struct instruction *out)
{
    unsigned parts = transfer->count + (transfer->indexing != AT_OFFSET);
    unsigned which = part - (transfer->indexing == PRE_INDEX);
    int base = transfer->memory.base;

    if (which >= transfer->count) {
        set_operation(out, OP_ADD, register_or_sp(base, WORD), constant(transfer->memory.offset));
        return parts;
    }
    /* A load that overwrites its own base comes last. */
    if (transfer->count == 2 && transfer->loads && transfer->registers[0] == base)
        which = !which;
    move_one(transfer, which, out);
    return parts;
}

/* ldp, stp and their like. */
static unsigned decode_pair(uint32_t word, struct transfer *transfer, unsigned part,
                            struct instruction *out)
{
    static const enum indexing modes[] = {AT_OFFSET, POST_INDEX, AT_OFFSET, PRE_INDEX};
    unsigned kind = field(word, 30, 2);
    bool stores_tag = kind == 1 && !transfer->is_vector && !transfer->loads;

    transfer->count = 2;
    transfer->registers[1] = (int)field(word, 10, 5);
    transfer->indexing = modes[field(word, 23, 2)];
    transfer->memory.size = transfer->is_vector ? 4U << kind : kind >= 2 || stores_tag ? WORD : 4;
    transfer->memory.offset = signed_field(word, 15, 7) * (stores_tag ? 16 : transfer->memory.size);
    return split(transfer, part, out);
}

/* ldr and str of all sizes, with an offset or an index. */
static unsigned decode_single(uint32_t word, struct transfer *transfer, unsigned part,
                              struct instruction *out)
{
    static const enum indexing modes[] = {AT_OFFSET, POST_INDEX, AT_OFFSET, PRE_INDEX};
    struct operand *memory = &transfer->memory;
    bool is_wide = field(word, 23, 1); /* of 16 bytes, or with its sign extended */

    memory->size = transfer->is_vector && is_wide ? 16 : 1U << field(word, 30, 2);
    if (is_wide && !transfer->is_vector) {
        if (memory->size == WORD)
            return 1; /* a prefetch */
        transfer->loads = memory->extends_sign = true;
    }
    if (field(word, 24, 1)) {
        memory->offset = (int64_t)field(word, 10, 12) * memory->size;
    } else if (field(word, 21, 1)) {
        memory->index = RM(word) == SP ? NO_REGISTER : RM(word);
        memory->scale = field(word, 12, 1) ? memory->size : 1;
    } else {
        memory->offset = signed_field(word, 12, 9);
        transfer->indexing = modes[field(word, 10, 2)];
    }
    return split(transfer, part, out);
}

/* An ldr of a word near the instruction. */
static void decode_literal(uint32_t word, struct transfer *transfer, struct instruction *out)
{
    unsigned kind = field(word, 30, 2);

    out->slot = out->address + 4 * signed_field(word, 5, 19);
    out->refused = true;
    transfer->loads = true;
    transfer->memory = constant((int64_t)out->slot);
    transfer->memory.size = kind == 1 ? WORD : 4;
    if (kind != 3)
        move_one(transfer, 0, out);
}

/* ldar and stlr are plain moves. Of the exclusive accesses, only what they may change is told. */
static void decode_ordered(uint32_t word, struct transfer *transfer, struct instruction *out)
{
    bool is_exclusive = !field(word, 23, 1), has_two = field(word, 21, 1);

    transfer->memory.size = 1U << field(word, 30, 2);
    out->refused = is_exclusive;
    if (!is_exclusive && !has_two)
        move_one(transfer, 0, out);
    else if (has_two && (!is_exclusive || !field(word, 31, 1))) /* cas and casp */
        out->clobbers = register_bit(RM(word)) | (is_exclusive ? register_bit(RM(word) | 1) : 0);
    else if (transfer->loads)
        out->clobbers = register_bit(RD(word)) | register_bit((int)field(word, 10, 5));
    else
        out->clobbers = register_bit(RM(word));
}

unsigned decode_load_or_store(uint32_t word, unsigned part, struct instruction *out)
{
    struct transfer transfer = {.loads = field(word, 22, 1),
                                .is_vector = field(word, 26, 1),
                                .count = 1,
                                .registers = {RD(word)},
                                .memory = register_or_sp(RN(word), WORD)};
    bool is_atomic_or_signed = (word & 0x01200000) == 0x00200000 && field(word, 10, 2) != 2;

    if (field(word, 28, 2) == 2)
        return decode_pair(word, &transfer, part, out);
    if (field(word, 28, 2) == 3 && !is_atomic_or_signed)
        return decode_single(word, &transfer, part, out);
    if ((word & 0x3b000000) == 0x18000000)
        decode_literal(word, &transfer, out);
    else if ((word & 0x3f000000) == 0x08000000)
        decode_ordered(word, &transfer, out);
    else if (transfer.is_vector) /* of structures, perhaps with a change of the base */
        out->clobbers = (uint32_t)field(word, 23, 1) << RN(word);
    else /* atomics, tags and the like, of which some change their base too */
        out->clobbers = register_bit(RD(word)) | field(word, 10, 1) << RN(word);
    return 1;
}
