/* Decodes the instructions of arm64 that work on registers alone. */
#include "arch/aarch64/encoding.h"

static void compare(struct instruction *out, struct operand left, struct operand right)
{
    set_operation(out, operand_is_fixed(&right) && !right.offset ? OP_TEST : OP_COMPARE,
                  left_out(0), left);
    out->second = right;
}

static void multiply(struct instruction *out, struct operand left, struct operand right)
{
    set_operation(out, OP_MULTIPLY, out->target, left);
    out->second = right;
}

/* add, adds, sub, subs, cmp and cmn. `sum` has the first source, and the second as if it were
 * added. */
static void add_or_subtract(uint32_t word, struct operand sum, bool may_write_sp,
                            struct instruction *out)
{
    bool subtracts = field(word, 30, 1), sets_flags = field(word, 29, 1);

    out->keeps_flags = !sets_flags;
    if (sets_flags && RD(word) == SP) {
        struct operand right =
            sum.index == NO_REGISTER ? constant(sum.offset) : register_or_sp(sum.index, sum.size);

        compare(out, register_or_sp(sum.base, sum.size), subtracts ? right : left_out(sum.size));
        return;
    }
    if (subtracts) {
        sum.offset = -sum.offset;
        sum.scale = -sum.scale;
    }
    set_operation(out, OP_MOVE, may_write_sp ? register_or_sp(RD(word), WIDTH(word)) : out->target,
                  sum);
}

/* movn, movz and movk. */
static void move_wide(uint32_t word, struct instruction *out)
{
    uint64_t value = (uint64_t)field(word, 5, 16) << 16 * field(word, 21, 2);
    unsigned kind = field(word, 29, 2);

    if (kind == 0)
        value = WIDTH(word) == WORD ? ~value : (uint32_t)~value;
    if (kind != 3)
        set_operation(out, OP_MOVE, out->target, constant((int64_t)value));
}

/* The constant of a logical instruction: a run of ones, rotated and repeated. 0 if there is none.
 */
static uint64_t bit_pattern(uint32_t word)
{
    unsigned lengths = field(word, 22, 1) << 6 | (field(word, 10, 6) ^ 63);
    unsigned size = lengths ? 1U << (31 - __builtin_clz(lengths)) : 1;
    unsigned ones = field(word, 10, 6) % size + 1, turn = field(word, 16, 6) % size;

    if (ones == size)
        return 0;

    uint64_t run = (1ULL << ones) - 1;
    uint64_t value = (run >> turn | (turn ? run << (size - turn) : 0)) & UINT64_MAX >> (64 - size);

    for (; size < 8 * WIDTH(word); size *= 2)
        value |= value << size;
    return value;
}

static void logical_with_immediate(uint32_t word, struct instruction *out)
{
    unsigned kind = field(word, 29, 2); /* and, orr, eor, ands */

    out->keeps_flags = kind != 3;
    if (kind != 3)
        out->target = register_or_sp(RD(word), WIDTH(word));
    if (kind == 1 && RN(word) == SP)
        set_operation(out, OP_MOVE, out->target, constant((int64_t)bit_pattern(word)));
}

/* sbfm, bfm and ubfm, which make the shifts and the extensions. */
static void move_bit_field(uint32_t word, struct instruction *out)
{
    unsigned turn = field(word, 16, 6), top = field(word, 10, 6), bits = 8 * WIDTH(word);
    bool inserts = field(word, 29, 2) == 1;

    /* The model does not tell a number from its extension. */
    if (!inserts && !turn && top == 31)
        set_operation(out, OP_MOVE, out->target, register_or_zero(RN(word), 4));
    else if (!inserts && top < turn && turn < bits && (top + 1 == turn || top == 31))
        multiply(out, out->source, constant((int64_t)(1ULL << (bits - turn))));
}

void decode_with_immediate(uint32_t word, struct instruction *out)
{
    struct operand sum = register_or_sp(RN(word), WIDTH(word));

    out->target = destination(RD(word), WIDTH(word));
    out->source = register_or_zero(RN(word), WIDTH(word));
    switch (field(word, 23, 3)) {
    case 2:
        sum.offset = field(word, 10, 12) << 12 * field(word, 22, 1);
        add_or_subtract(word, sum, true, out);
        break;
    case 3: /* addg and subg, which also change a pointer's tag */
        out->target = register_or_sp(RD(word), WORD);
        break;
    case 4:
        logical_with_immediate(word, out);
        break;
    case 5:
        out->source = left_out(0);
        move_wide(word, out);
        break;
    case 6:
        move_bit_field(word, out);
        break;
    default:
        break;
    }
}

static void logical_with_register(uint32_t word, struct instruction *out)
{
    unsigned kind = field(word, 29, 2); /* and, orr, eor, ands */
    bool is_plain = !field(word, 10, 6) && !field(word, 21, 1);

    out->keeps_flags = kind != 3;
    if (kind == 3 && RD(word) == SP)
        compare(out, out->source, is_plain && RN(word) == RM(word) ? constant(0) : left_out(WORD));
    else if (kind == 1 && is_plain && RN(word) == SP)
        set_operation(out, OP_MOVE, out->target, register_or_zero(RM(word), WIDTH(word)));
}

static void add_with_register(uint32_t word, struct instruction *out)
{
    bool extends = field(word, 21, 1), shifts_left = extends || !field(word, 22, 2);
    struct operand sum = extends ? register_or_sp(RN(word), WIDTH(word)) : out->source;

    sum.index = RM(word) == SP ? NO_REGISTER : RM(word);
    sum.scale = (int64_t)(1ULL << (field(word, 10, extends ? 3 : 6) % 63));
    sum.extends_sign = extends && field(word, 15, 1);
    add_or_subtract(word, sum, extends, out);
    if (!shifts_left && out->operation == OP_MOVE)
        set_operation(out, OP_OTHER, out->target, register_or_zero(RN(word), WIDTH(word)));
}

/* csel, csinc, csinv and csneg. csinv of the zero register gives the size for an overflow. */
static void select_register(uint32_t word, struct instruction *out)
{
    bool inverts = field(word, 30, 1);

    if (field(word, 10, 1) || (inverts && RM(word) != SP))
        return;
    out->operation = OP_CHOOSE;
    out->second = inverts ? constant(-1) : register_or_zero(RM(word), WIDTH(word));
}

/* madd, msub and their like. */
static void multiply_and_add(uint32_t word, struct instruction *out)
{
    int addend = (int)field(word, 10, 5);
    bool is_low_half = !field(word, 22, 1), subtracts = field(word, 15, 1);

    if (is_low_half && !subtracts && addend == SP)
        multiply(out, out->source, register_or_zero(RM(word), WIDTH(word)));
    else
        out->source = register_or_zero(addend, WIDTH(word));
}

void decode_with_registers(uint32_t word, struct instruction *out)
{
    unsigned group = field(word, 21, 4);

    out->target = destination(RD(word), WIDTH(word));
    out->source = register_or_zero(RN(word), WIDTH(word));
    if (!field(word, 28, 1)) {
        (group < 8 ? logical_with_register : add_with_register)(word, out);
    } else if (group == 2 || (group == 0 && field(word, 10, 6))) { /* ccmp, and others on flags */
        compare(out, out->source, left_out(WORD));
        out->keeps_flags = false;
    } else if (group == 4) {
        select_register(word, out);
    } else if (group >= 8) {
        multiply_and_add(word, out);
    } else {
        out->keeps_flags = !field(word, 29, 1);
    }
}

/* Of floating point and SIMD, only what reaches the general registers or the flags matters. */
void decode_vector(uint32_t word, struct instruction *out)
{
    unsigned opcode = field(word, 16, 3), copy = field(word, 11, 4);
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    bool copies = (word & 0xbfe08400) == 0x0e000400;

    if ((converts && (opcode == 2 || opcode == 3 || opcode == 7)) ||
        (copies && (copy == 1 || copy == 3)))
        set_operation(out, opcode == 7 || copies ? OP_MOVE : OP_OTHER, left_out(WORD),
                      register_or_zero(RN(word), WORD));
    else if (converts || (copies && (copy == 5 || copy == 7)))
        out->target = destination(RD(word), WORD);
    else /* fcmp and fccmp */
        out->keeps_flags = (word & 0x5f203c00) != 0x1e202000 && (word & 0x5f200c00) != 0x1e200400;
}
