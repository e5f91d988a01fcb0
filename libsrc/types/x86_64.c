#include "symbols/x86_64.h"
#include "types/instruction.h"

const struct calling_convention convention = {
    .result = RAX,
    .stack_pointer = RSP,
    .frame_pointer = RBP,
    .arguments = {RDI, RSI, RDX, RCX, R8, R9},
    .preserved = 1 << RBX | 1 << RBP | 1 << RSP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
};

struct disassembler {
    struct x86_reader reader;
};

struct disassembler *disassembler_create(const struct module *module)
{
    struct disassembler decoder;

    return x86_reader_init(&decoder.reader, module) ? xmemdup(&decoder, sizeof(decoder)) : NULL;
}

void disassembler_destroy(struct disassembler *decoder)
{
    if (decoder)
        x86_reader_deinit(&decoder->reader);
    free(decoder);
}

static struct operand constant(int64_t value)
{
    return (struct operand){
        .base = NO_REGISTER, .index = NO_REGISTER, .offset = value, .size = WORD};
}

static struct operand convert(const cs_x86_op *from, uint64_t next)
{
    struct operand operand = constant(from->type == X86_OP_IMM ? from->imm : 0);

    operand.size = from->size;
    if (from->type == X86_OP_REG) {
        operand.base = x86_register_number(from->reg);
        operand.opaque = operand.base == NO_REGISTER;
    } else if (from->type == X86_OP_MEM) {
        operand.in_memory = true;
        operand.base = x86_register_number(from->mem.base);
        operand.index = x86_register_number(from->mem.index);
        operand.scale = from->mem.scale;
        operand.offset = from->mem.disp + (from->mem.base == X86_REG_RIP ? next : 0);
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
    out->factor = is_immediate(x86, 2) ? constant(x86->operands[2].imm) : out->target;
    if (x86->op_count == 1) {
        out->target = out->source =
            (struct operand){.base = RAX, .index = NO_REGISTER, .size = out->factor.size};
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
        out->factor = constant((int64_t)(1ULL << (out->source.offset & 63)));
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
    /* With no cmov, clang makes the overflow all ones, and ors that into the size. */
    case X86_INS_SBB:
        return fill_if_same(x86, out, -1);
    case X86_INS_OR:
        return OP_CHOOSE;
    default:
        return OP_OTHER;
    }
}

/* Instructions that write to none of their operands. */
static bool classify_reader(const cs_insn *insn, struct instruction *out)
{
    static const struct {
        unsigned id;
        enum operation operation;
    } readers[] = {
        {X86_INS_PUSH, OP_PUSH},         {X86_INS_CALL, OP_CALL},
        {X86_INS_JMP, OP_JUMP},          {X86_INS_RET, OP_RETURN},
        {X86_INS_JE, OP_BRANCH_IF_ZERO}, {X86_INS_JNE, OP_BRANCH_UNLESS_ZERO},
        {X86_INS_UD2, OP_TRAP},          {X86_INS_INT3, OP_TRAP},
        {X86_INS_HLT, OP_TRAP},          {X86_INS_NOP, OP_OTHER},
        {X86_INS_CDQE, OP_OTHER},        {X86_INS_CMP, OP_OTHER},
        {X86_INS_TEST, OP_OTHER},
    };
    const cs_x86 *x86 = &insn->detail->x86;
    size_t i = 0;

    while (i < ARRAY_SIZE(readers) && readers[i].id != insn->id)
        i++;
    if (i < ARRAY_SIZE(readers))
        out->operation = readers[i].operation;
    else if (memchr(insn->detail->groups, X86_GRP_JUMP, insn->detail->groups_count))
        out->operation = OP_BRANCH;
    else
        return false;
    if ((insn->id == X86_INS_TEST && same_register(x86)) ||
        (insn->id == X86_INS_CMP && is_immediate(x86, 1) && !out->source.offset))
        out->operation = OP_TEST;
    out->keeps_flags = insn->id != X86_INS_CMP && insn->id != X86_INS_TEST;
    out->source = out->target;
    out->target.size = 0;
    return true;
}

static void classify(csh capstone, const cs_insn *insn, struct instruction *out)
{
    cs_regs read, written;
    uint8_t read_count, written_count = 0;

    if (classify_reader(insn, out))
        return;
    out->operation = insn->id == X86_INS_POP ? OP_POP : classify_arithmetic(insn, out);
    if (out->operation != OP_OTHER)
        return;
    out->keeps_flags = true;
    cs_regs_access(capstone, insn, read, &read_count, written, &written_count);
    for (int i = 0; i < written_count; i++) {
        int number = x86_register_number(written[i]);

        out->keeps_flags &= written[i] != X86_REG_EFLAGS;
        if (number >= 0)
            out->clobbers |= 1U << number;
    }
}

bool disassembler_read(struct disassembler *decoder, uint64_t address,
                       struct instruction *instruction)
{
    const cs_insn *insn = x86_read(&decoder->reader, address);

    if (!insn)
        return false;
    const cs_x86 *x86 = &insn->detail->x86;
    struct operand none = {.base = NO_REGISTER, .index = NO_REGISTER, .opaque = true};

    *instruction = (struct instruction){.address = address, .next = address + insn->size};
    instruction->target = x86->op_count > 0 ? convert(&x86->operands[0], instruction->next) : none;
    instruction->source = x86->op_count > 1 ? convert(&x86->operands[1], instruction->next) : none;
    classify(decoder->reader.capstone, insn, instruction);
    return true;
}

bool disassembler_read_call(struct disassembler *decoder, uint64_t return_address,
                            struct instruction *call)
{
    /* Through a slot, then direct. */
    for (int length = 6; length >= 5; length--)
        if (disassembler_read(decoder, return_address - length, call) &&
            call->operation == OP_CALL && call->next == return_address &&
            operand_is_fixed(&call->source))
            return true;
    return false;
}
