/* What the decoders of arm64's classes of instructions share. */
#pragma once

#include "arch/instruction.h"

enum {
    FP = 29,
    LR = 30,
    SP = 31, /* in most fields this number means the register that is always 0 */
};

static inline uint32_t field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

static inline int64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int64_t)((uint64_t)word << (64 - lowest - width)) >> (64 - width);
}

/* The usual places of the destination and of the two sources. */
#define RD(word) ((int)field(word, 0, 5))
#define RN(word) ((int)field(word, 5, 5))
#define RM(word) ((int)field(word, 16, 5))

/* The size of the registers that arithmetic works on. */
#define WIDTH(word) ((word) >> 31 ? 8U : 4U)

static inline struct operand constant(int64_t value)
{
    return (struct operand){
        .base = NO_REGISTER, .index = NO_REGISTER, .offset = value, .size = WORD};
}

static inline struct operand left_out(unsigned size)
{
    return (struct operand){
        .base = NO_REGISTER, .index = NO_REGISTER, .size = size, .opaque = true};
}

static inline struct operand register_or_sp(int number, unsigned size)
{
    return (struct operand){.base = number, .index = NO_REGISTER, .size = size};
}

static inline struct operand register_or_zero(int number, unsigned size)
{
    return register_or_sp(number == SP ? NO_REGISTER : number, size);
}

/* What is written to the zero register is lost. */
static inline struct operand destination(int number, unsigned size)
{
    return number == SP ? left_out(0) : register_or_sp(number, size);
}

static inline uint32_t register_bit(int number)
{
    return number == SP ? 0 : 1U << number;
}

static inline void set_operation(struct instruction *out, enum operation operation,
                                 struct operand target, struct operand source)
{
    out->operation = operation;
    out->target = target;
    out->source = source;
}

/* Each fills in an instruction that is so far OP_OTHER, has no operands and keeps the flags. */
void decode_with_immediate(uint32_t word, struct instruction *out);
void decode_with_registers(uint32_t word, struct instruction *out);
void decode_vector(uint32_t word, struct instruction *out);

/* Gives the number of parts that the instruction has, and fills in the one that is asked for. */
unsigned decode_load_or_store(uint32_t word, unsigned part, struct instruction *out);
