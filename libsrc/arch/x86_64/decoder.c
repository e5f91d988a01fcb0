/* Turns what Capstone says of an x86-64 instruction into the model of arch/instruction.h. */
#include <capstone/capstone.h>
#include <stdlib.h>
#include <string.h>

#include "arch/instruction.h"
#include "base/memory.h"

/* In the order of their DWARF numbers. */
// clang-format off
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15 };
// clang-format on

const struct calling_convention convention = {
    .result = RAX,
    .stack_pointer = RSP,
    .frame_pointer = RBP,
    .arguments = {RDI, RSI, RDX, RCX, R8, R9},
    .preserved = 1 << RBX | 1 << RBP | 1 << RSP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
    .pushed_by_call = WORD,
    .stack_alignment = 16,
};

/* int3 and the forms of nop. No return, call or jump can be made of these. */
bool bytes_are_padding(const uint8_t *bytes, size_t size)
{
    static const uint8_t filler[] = {0xcc, 0x90, 0x66, 0x2e, 0x0f, 0x1f,
                                     0x00, 0x40, 0x44, 0x80, 0x84};

    while (size && memchr(filler, bytes[size - 1], sizeof(filler)))
        size--;
    return !size;
}

const uint8_t fixed_call_lengths[] = {6, 5, 0};

struct decoder {
    csh capstone;
    cs_insn *insn;
};

struct decoder *decoder_create(void)
{
    struct decoder decoder;

    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder.capstone) != CS_ERR_OK)
        return NULL;
    cs_option(decoder.capstone, CS_OPT_DETAIL, CS_OPT_ON);
    decoder.insn = cs_malloc(decoder.capstone);
    return xmemdup(&decoder, sizeof(decoder));
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    cs_free(decoder->insn, 1);
    cs_close(&decoder->capstone);
    free(decoder);
}

/* The general register that Capstone's name is all or part of, or NO_REGISTER. */
static int register_number(unsigned name)
{
#define LETTERED(x) X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H
#define NAMED(x) X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L, 0
#define NUMBERED(n) X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B, 0
    static const uint8_t names[REGISTER_COUNT * 5] = {
        LETTERED(A),  LETTERED(D),  LETTERED(C),  LETTERED(B),  NAMED(SI),    NAMED(DI),
        NAMED(BP),    NAMED(SP),    NUMBERED(8),  NUMBERED(9),  NUMBERED(10), NUMBERED(11),
        NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
    };
    const uint8_t *found = name && name <= UINT8_MAX ? memchr(names, name, sizeof(names)) : NULL;

    return found ? (int)(found - names) / 5 : NO_REGISTER;
}

static struct operand constant(int64_t value)
{
    return (struct operand){
        .base = NO_REGISTER, .index = NO_REGISTER, .offset = value, .size = WORD};
}

static struct operand convert(const cs_x86 *x86, int index, struct instruction *out)
{
    if (index >= x86->op_count)
        return (struct operand){.base = NO_REGISTER, .index = NO_REGISTER, .opaque = true};
    const cs_x86_op *from = &x86->operands[index];
    struct operand operand = constant(from->type == X86_OP_IMM ? from->imm : 0);

    operand.size = from->size;
    if (from->type == X86_OP_REG) {
        operand.base = register_number(from->reg);
        operand.opaque = operand.base == NO_REGISTER;
    } else if (from->type == X86_OP_MEM) {
        operand.in_memory = true;
        operand.base = register_number(from->mem.base);
        operand.index = register_number(from->mem.index);
        operand.scale = from->mem.scale;
        operand.offset = from->mem.disp;
        if (from->mem.base == X86_REG_RIP)
            out->slot = operand.offset += out->next;
        operand.opaque = from->mem.segment == X86_REG_FS || from->mem.segment == X86_REG_GS;
    }
    return operand;
}

static bool same_register(const cs_x86 *x86)
{
    return x86->operands[0].type == X86_OP_REG && x86->operands[1].type == X86_OP_REG &&
           x86->operands[0].reg == x86->operands[1].reg;
}

static bool is_immediate(const cs_x86 *x86, int index)
{
    return index < x86->op_count && x86->operands[index].type == X86_OP_IMM;
}

/* The classifiers begin with the first operand in `target` and the second in `source`. */
static enum operation classify_product(const cs_x86 *x86, struct instruction *out)
{
    out->second = is_immediate(x86, 2) ? constant(x86->operands[2].imm) : out->target;
    if (x86->op_count == 1) {
        out->target = out->source =
            (struct operand){.base = RAX, .index = NO_REGISTER, .size = out->second.size};
        out->clobbers = 1U << RDX;
    }
    return OP_MULTIPLY;
}

static enum operation fill_if_same(const cs_x86 *x86, struct instruction *out, int64_t value)
{
    if (!same_register(x86))
        return OP_OTHER;
    out->source = constant(value);
    return OP_MOVE;
}

static enum operation classify_arithmetic(const cs_insn *insn, struct instruction *out)
{
    const cs_x86 *x86 = &insn->detail->x86;

    switch (insn->id) {
    case X86_INS_LEA:
        out->source.in_memory = false;
        /* fallthrough */
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVSXD:
        out->keeps_flags = true;
        return OP_MOVE;
    case X86_INS_XOR:
        return fill_if_same(x86, out, 0);
    case X86_INS_ADD:
        return OP_ADD;
    case X86_INS_SUB:
        return OP_SUBTRACT;
    case X86_INS_SHL:
    case X86_INS_SAL:
        if (!is_immediate(x86, 1))
            return OP_OTHER;
        out->second = constant((int64_t)(1ULL << (out->source.offset & 63)));
        out->source = out->target;
        return OP_MULTIPLY;
    case X86_INS_MUL:
    case X86_INS_IMUL:
        return classify_product(x86, out);
    case X86_INS_CMOVO:
    case X86_INS_CMOVNO:
    case X86_INS_CMOVB:
    case X86_INS_CMOVAE:
    case X86_INS_CMOVE:
    case X86_INS_CMOVNE:
        out->keeps_flags = true;
        return OP_CHOOSE;
    /* When the size for new[] overflows, clang may make all ones with sbb, and OR that in. */
    case X86_INS_SBB:
        return fill_if_same(x86, out, -1);
    case X86_INS_OR:
        return OP_CHOOSE;
    default:
        return OP_OTHER;
    }
}

/* For instructions that write to none of their operands; OP_OTHER for the rest. */
static enum operation classify_reader(csh capstone, const cs_insn *insn)
{
    const cs_x86 *x86 = &insn->detail->x86;

    switch (insn->id) {
    case X86_INS_NOP:
    case X86_INS_ENDBR64:
    case X86_INS_CDQE: /* the model does not tell a number from its sign extension */
        return OP_NOP;
    case X86_INS_PUSH:
        return OP_PUSH;
    case X86_INS_TEST:
        return same_register(x86) ? OP_TEST : OP_COMPARE;
    case X86_INS_CMP:
        return is_immediate(x86, 1) && !x86->operands[1].imm ? OP_TEST : OP_COMPARE;
    case X86_INS_JE:
        return OP_BRANCH_IF_ZERO;
    case X86_INS_JNE:
        return OP_BRANCH_UNLESS_ZERO;
    case X86_INS_JMP:
    case X86_INS_LJMP:
        return OP_JUMP;
    case X86_INS_CALL:
        return OP_CALL;
    case X86_INS_RET:
        return OP_RETURN;
    case X86_INS_UD0:
#if CS_API_MAJOR < 5
    case X86_INS_UD2B:
#else
    case X86_INS_UD1:
#endif
    case X86_INS_UD2:
    case X86_INS_HLT:
    case X86_INS_INT3:
        return OP_TRAP;
    default:
        if (cs_insn_group(capstone, insn, CS_GRP_RET) || cs_insn_group(capstone, insn, CS_GRP_IRET))
            return OP_TRAP;
        return cs_insn_group(capstone, insn, CS_GRP_JUMP) ||
                       cs_insn_group(capstone, insn, CS_GRP_BRANCH_RELATIVE)
                   ? OP_BRANCH
                   : OP_OTHER;
    }
}

static void classify(csh capstone, const cs_insn *insn, struct instruction *out)
{
    cs_regs read, written;
    uint8_t read_count, written_count = 0;

    out->operation = classify_reader(capstone, insn);
    if (out->operation != OP_OTHER) {
        out->keeps_flags = insn->id != X86_INS_CMP && insn->id != X86_INS_TEST;
        if (insn->id == X86_INS_CMP)
            out->second = out->source;
        out->source = out->target;
        out->target.size = 0;
        return;
    }
    out->operation = insn->id == X86_INS_POP ? OP_POP : classify_arithmetic(insn, out);
    if (out->operation != OP_OTHER)
        return;
    out->keeps_flags = true;
    cs_regs_access(capstone, insn, read, &read_count, written, &written_count);
    for (int i = 0; i < written_count; i++) {
        int number = register_number(written[i]);

        out->keeps_flags &= written[i] != X86_REG_EFLAGS;
        if (number >= 0)
            out->clobbers |= 1U << number;
    }
    if (insn->id == X86_INS_LEAVE)
        out->operation = OP_LEAVE;
}

/* As in branch_setup_xol_ops() and push_setup_xol_ops() of arch/x86/kernel/uprobes.c. */
static bool is_emulated(const uint8_t *bytes)
{
    switch (bytes[0]) {
    case 0x50 ... 0x57: /* push */
    case 0x70 ... 0x7f: /* jcc */
    case 0x90:          /* nop */
    case 0xe8:          /* call */
    case 0xe9:          /* jmp */
    case 0xeb:
        return true;
    case 0x41:
        return bytes[1] >= 0x50 && bytes[1] <= 0x57;
    case 0x0f:
        return bytes[1] >= 0x80 && bytes[1] <= 0x8f;
    default:
        return false;
    }
}

/* By a list of plain instructions, since Capstone's own account of registers has gaps. */
static bool is_harmless(const cs_insn *insn, const struct instruction *out)
{
    static const unsigned plain[] = {
        X86_INS_MOV, X86_INS_MOVABS, X86_INS_MOVZX, X86_INS_MOVSX, X86_INS_MOVSXD,
        X86_INS_LEA, X86_INS_ADD,    X86_INS_SUB,   X86_INS_AND,   X86_INS_OR,
        X86_INS_XOR, X86_INS_SHL,    X86_INS_SHR,   X86_INS_SAR,
    };
    int changed = operand_register(&out->target);

    for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
        if (insn->id == plain[i])
            return changed != NO_REGISTER && !(convention.preserved >> changed & 1);
    return out->operation == OP_TEST || out->operation == OP_COMPARE ||
           (out->operation == OP_NOP && insn->id != X86_INS_CDQE);
}

bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct instruction *instruction)
{
    cs_insn *insn = decoder->insn;

    if (!cs_disasm_iter(decoder->capstone, &bytes, &size, &address, insn))
        return false;
    const cs_x86 *x86 = &insn->detail->x86;

    *instruction = (struct instruction){.address = insn->address, .next = address};
    instruction->target = convert(x86, 0, instruction);
    instruction->source = convert(x86, 1, instruction);
    instruction->second = convert(x86, 2, instruction);
    classify(decoder->capstone, insn, instruction);
    if (instruction->operation >= OP_BRANCH && instruction->operation <= OP_CALL &&
        is_immediate(x86, 0))
        instruction->destination = x86->operands[0].imm;
    instruction->emulated = is_emulated(insn->bytes);
    instruction->harmless = is_harmless(insn, instruction);
    return true;
}

/* Whether the bytes before `at` end in the opcode of a call, a jump, or a lea relative to rip. */
static bool takes_distance(const uint8_t *bytes, size_t at)
{
    uint8_t last = at >= 1 ? bytes[at - 1] : 0, before = at >= 2 ? bytes[at - 2] : 0;

    return last == 0xe8 || last == 0xe9 || (before == 0x0f && (last & 0xf0) == 0x80) ||
           (before == 0x8d && (last & 0xc7) == 0x05);
}

/* Each ends in a 32-bit distance from its own end. So does a lea that takes the address. */
size_t bytes_find_reference(const uint8_t *bytes, size_t size, uint64_t address, uint64_t target)
{
    int32_t distance;

    for (size_t at = 0; at + sizeof(distance) <= size; at++) {
        memcpy(&distance, bytes + at, sizeof(distance));
        if (address + at + sizeof(distance) + distance == target && takes_distance(bytes, at))
            return at;
    }
    return size;
}
