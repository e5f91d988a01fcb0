/*
 * Turns an arm64 instruction into the model of arch/instruction.h. Its fields are read directly,
 * since Debian 12's Capstone predates the instructions for atomics and for pointer authentication.
 */
#include <stdlib.h>
#include <string.h>

#include "arch/aarch64/encoding.h"
#include "base/memory.h"

#define NOP 0xd503201f
#define AUTIA1716 0xd503219f /* which authenticates the address in a PLT entry */

const struct calling_convention convention = {
    .result = 0,
    .stack_pointer = SP,
    .frame_pointer = FP,
    .arguments = {0, 1, 2, 3, 4, 5},
    .preserved = 0x3ffU << 19 | 1U << FP | 1U << SP,
    .pushed_by_call = 0, /* the return address goes in the link register */
    .stack_alignment = 16,
};

const uint8_t fixed_call_lengths[] = {12, 4, 0};

/* There is no state to keep. */
struct decoder *decoder_create(void)
{
    return xcalloc(1, 1);
}

void decoder_destroy(struct decoder *decoder)
{
    free(decoder);
}

/* The instruction and those after it. Words past the end are 0, which is no instruction. */
struct window {
    uint32_t words[LONGEST_INSTRUCTION / 4];
};

bool bytes_are_padding(const uint8_t *bytes, size_t size)
{
    for (uint32_t word; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        if (word && word != NOP)
            return false;
    }
    return true;
}

static void transfer_to(struct instruction *out, enum operation operation, int64_t words)
{
    out->destination = out->address / 4 * 4 + 4 * words;
    set_operation(out, operation, left_out(0), constant((int64_t)out->destination));
}

/* br, blr and ret, and their forms that authenticate. */
static void decode_indirect(uint32_t word, struct instruction *out)
{
    unsigned kind = field(word, 21, 3);
    bool authenticates = field(word, 11, 1);

    out->source = register_or_zero(RN(word), WORD);
    out->operation = kind == 1                                        ? OP_CALL
                     : kind == 2 && (authenticates || RN(word) == LR) ? OP_RETURN
                     : kind <= 2                                      ? OP_JUMP
                                                                      : OP_TRAP;
    out->refused = authenticates || kind > 2;
    out->emulated = !out->refused;
}

/* Hints, barriers, system registers and exceptions. */
static void decode_system(uint32_t word, struct instruction *out)
{
    if ((word & 0xfffff01f) == NOP) {
        /* A return probe must not come after paciasp, since it would replace the signed lr. */
        out->operation = OP_NOP;
        out->harmless = word == NOP || (word & ~0xc0U) == 0xd503241f; /* bti */
    } else if ((word & 0xffe0001f) == 0xd4000001) {                   /* svc */
        out->clobbers = 1U << convention.result;
        out->refused = true;
    } else if (!field(word, 24, 1)) {
        out->operation = OP_TRAP;
        out->refused = true;
    } else if (field(word, 21, 1)) { /* mrs */
        out->target = destination(RD(word), WORD);
        out->harmless = true;
    } else {
        out->keeps_flags = false;
        out->refused = true;
    }
}

/* Gives the number of parts: cbz and cbnz are a test and a branch. */
static unsigned decode_control(uint32_t word, unsigned part, struct instruction *out)
{
    bool is_inverse = field(word, 24, 1);

    if ((word & 0xfe000000) == 0xd6000000) {
        decode_indirect(word, out);
        return 1;
    }
    if ((word & 0xfe000000) == 0xd4000000) {
        decode_system(word, out);
        return 1;
    }
    out->emulated = true;
    if (!field(word, 29, 2)) {
        transfer_to(out, word >> 31 ? OP_CALL : OP_JUMP, signed_field(word, 0, 26));
    } else if (field(word, 30, 1)) {
        static const enum operation by_condition[] = {OP_BRANCH_IF_ZERO, OP_BRANCH_UNLESS_ZERO};
        unsigned condition = field(word, 0, 4);

        transfer_to(out, condition < 2 ? by_condition[condition] : OP_BRANCH,
                    signed_field(word, 5, 19));
        out->refused = field(word, 4, 1); /* bc.cond */
        out->emulated = !out->refused;
    } else if (field(word, 25, 1)) { /* tbz and tbnz */
        transfer_to(out, OP_BRANCH, signed_field(word, 5, 14));
    } else {
        if (part)
            transfer_to(out, is_inverse ? OP_BRANCH_UNLESS_ZERO : OP_BRANCH_IF_ZERO,
                        signed_field(word, 5, 19));
        else
            set_operation(out, OP_TEST, left_out(0), register_or_zero(RD(word), WIDTH(word)));
        return 2;
    }
    return 1;
}

static bool adds_to(uint32_t word, int base)
{
    return (word & 0xffc00000) == 0x91000000 && RN(word) == base;
}

static bool loads_word_at(uint32_t word, int base)
{
    return (word & 0xffc00000) == 0xf9400000 && RN(word) == base;
}

/*
 * adrp, ldr and then br or blr are taken as one jump or call through a slot. A PLT entry has an add
 * between them, and perhaps autia1716.
 */
static void fuse_transfer(const uint32_t *words, struct instruction *out)
{
    unsigned last = 2 + (adds_to(words[2], RD(words[0])) && RD(words[2]) != RD(words[1]));

    last += words[last] == AUTIA1716;
    if ((words[last] & 0xffdffc1f) != 0xd61f0000 || RN(words[last]) != RD(words[1]))
        return;
    set_operation(out, field(words[last], 21, 1) ? OP_CALL : OP_JUMP, left_out(0),
                  constant((int64_t)out->slot));
    out->source.in_memory = true;
    out->clobbers = register_bit(RD(words[0])) | register_bit(RD(words[1]));
    out->next += 4ULL * last;
}

/* adr gives an address. adrp gives its page, and a later instruction adds the rest. */
static void decode_address(const struct window *window, struct instruction *out)
{
    const uint32_t *words = window->words;
    uint64_t distance = signed_field(words[0], 5, 19) * 4 + field(words[0], 29, 2);
    bool is_page = words[0] >> 31;
    uint64_t value =
        is_page ? (out->address & ~0xfffULL) + (distance << 12) : out->address + distance;
    int base = RD(words[0]);

    set_operation(out, OP_MOVE, destination(base, WORD), constant((int64_t)value));
    out->emulated = true;
    out->slot = is_page ? 0 : value;
    for (size_t i = 1; !out->slot && i < ARRAY_SIZE(window->words); i++) {
        if (adds_to(words[i], base))
            out->slot = value + field(words[i], 10, 12);
        else if (loads_word_at(words[i], base))
            out->slot = value + (uint64_t)WORD * field(words[i], 10, 12);
    }
    if (is_page && loads_word_at(words[1], base))
        fuse_transfer(words, out);
}

/* A large frame is made by `mov x12, #size; sub sp, sp, x12`, and undone by the same with add. */
static void fuse_large_frame(uint32_t next, struct instruction *out)
{
    int size_in = operand_register(&out->target);

    if (out->operation != OP_MOVE || !operand_is_fixed(&out->source) ||
        (next & 0xbfe0ffff) != 0x8b2063ff || RM(next) != size_in)
        return;
    set_operation(out, field(next, 30, 1) ? OP_SUBTRACT : OP_ADD, register_or_sp(SP, WORD),
                  out->source);
    out->clobbers = register_bit(size_in);
    out->next += 4;
}

/* SVE and SME. Few of them write a general register, and those name it in the usual place. */
static void decode_scalable(uint32_t word, struct instruction *out)
{
    bool adds_length = (word & 0xffa0f000) == 0x04205000; /* addvl and addpl */
    bool counts = (word & 0xff20e000) == 0x0420e000 || (word & 0xfffff800) == 0x04bf5000 ||
                  (word & 0xff30c000) == 0x25208000 || (word & 0xff2ee000) == 0x0520a000;

    out->keeps_flags = false;
    if (adds_length || counts)
        out->target = adds_length ? register_or_sp(RD(word), WORD) : destination(RD(word), WORD);
}

/* Gives the number of parts, which is 0 if the word is no instruction. */
static unsigned decode(const struct window *window, unsigned part, struct instruction *out)
{
    uint32_t word = window->words[0];
    unsigned group = field(word, 25, 4);

    if (word >> 16 == 0) { /* udf */
        out->operation = OP_TRAP;
    } else if (group < 4) {
        decode_scalable(word, out);
        return group == 2 || (group == 0 && word >> 31);
    } else if ((group & 5) == 4) {
        return decode_load_or_store(word, part, out);
    } else if (group >> 1 == 5) {
        return decode_control(word, part, out);
    } else if ((word & 0x1f000000) == 0x10000000) {
        decode_address(window, out);
    } else if (group >> 1 == 4) {
        decode_with_immediate(word, out);
        fuse_large_frame(window->words[1], out);
    } else {
        ((group & 7) == 5 ? decode_with_registers : decode_vector)(word, out);
    }
    return 1;
}

/* By a list of classes: arithmetic, a load of one register, and what decode_system() allows. */
static bool is_harmless(uint32_t word, const struct instruction *out)
{
    bool computes = field(word, 26, 3) == 4 || field(word, 25, 3) == 5;
    bool loads = out->operation == OP_MOVE && out->source.in_memory;
    int changed = operand_register(&out->target);

    if ((!computes && !loads && !out->harmless) || out->clobbers)
        return false;
    return changed == NO_REGISTER || (changed != LR && !(convention.preserved >> changed & 1));
}

bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct instruction *instruction)
{
    struct window window = {0};
    unsigned part = address % 4;

    (void)decoder;
    if (size < 4)
        return false;
    memcpy(&window, bytes, size < sizeof(window) ? size / 4 * 4 : sizeof(window));
    *instruction = (struct instruction){.address = address,
                                        .next = address - part + 4,
                                        .target = left_out(0),
                                        .source = left_out(0),
                                        .second = left_out(0),
                                        .keeps_flags = true};

    unsigned parts = decode(&window, part, instruction);

    if (part + 1 < parts)
        instruction->next = address + 1;
    instruction->harmless = parts == 1 && is_harmless(window.words[0], instruction);
    instruction->refused |= part > 0;
    return part < parts;
}

/* b and bl differ in their highest bit, and end in a signed distance of 26 bits, in words. */
size_t bytes_find_reference(const uint8_t *bytes, size_t size, uint64_t address, uint64_t target)
{
    uint32_t word;

    for (size_t at = 0; at + sizeof(word) <= size; at += sizeof(word)) {
        memcpy(&word, bytes + at, sizeof(word));
        int64_t words = (int32_t)(word << 6) >> 6;

        if ((word & 0x7c000000) == 0x14000000 && address + at + words * sizeof(word) == target)
            return at;
    }
    return size;
}
