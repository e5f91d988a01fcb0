#include <capstone/capstone.h>

#include "symbols/types/instruction.h"

enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    LONGEST_INSTRUCTION = 15,
    WINDOW = 512,
};

const struct calling_convention convention = {
    .machine = EM_X86_64,
    .result = RAX,
    .stack_pointer = RSP,
    .frame_pointer = RBP,
    .arguments = {RDI, RSI, RDX, RCX, R8, R9},
    .preserved = 1 << RBX | 1 << RBP | 1 << RSP | 0xf000,
};

struct disassembler {
    const struct module *module;
    csh capstone;
    cs_insn *decoded;
    uint64_t start; /* of the bytes last read */
    size_t size;
    uint8_t bytes[WINDOW];
};

struct disassembler *disassembler_create(const struct module *module)
{
    csh capstone;

    if (module->header.e_machine != convention.machine ||
        cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) != CS_ERR_OK)
        return NULL;
    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
    return xmemdup(&(struct disassembler){.module = module,
                                          .capstone = capstone,
                                          .decoded = cs_malloc(capstone)},
                   sizeof(struct disassembler));
}

void disassembler_destroy(struct disassembler *decoder)
{
    if (!decoder)
        return;
    cs_free(decoder->decoded, 1);
    cs_close(&decoder->capstone);
    free(decoder);
}

static int register_number(unsigned name)
{
#define LETTERED(x)                                                                                \
    {                                                                                              \
        X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H           \
    }
#define NAMED(x)                                                                                   \
    {                                                                                              \
        X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L                                    \
    }
#define NUMBERED(n)                                                                                \
    {                                                                                              \
        X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                            \
    }
    static const uint8_t names[REGISTER_COUNT][5] = {
        LETTERED(A),  LETTERED(D),  LETTERED(C),  LETTERED(B),  NAMED(SI),    NAMED(DI),
        NAMED(BP),    NAMED(SP),    NUMBERED(8),  NUMBERED(9),  NUMBERED(10), NUMBERED(11),
        NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
    };
    const uint8_t *found = name && name <= UINT8_MAX ? memchr(names, name, sizeof(names)) : NULL;

    return found ? (int)((found - (const uint8_t *)names) / sizeof(names[0])) : NO_REGISTER;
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
        operand.base = register_number(from->reg);
        operand.opaque = operand.base == NO_REGISTER;
    } else if (from->type == X86_OP_MEM) {
        operand.in_memory = true;
        operand.base = register_number(from->mem.base);
        operand.index = register_number(from->mem.index);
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
        if (!same_register(x86))
            return OP_OTHER;
        out->source = constant(0);
        return OP_MOVE;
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
        out->keeps_flags = true;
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

static void classify(struct disassembler *decoder, struct instruction *out)
{
    const cs_insn *insn = decoder->decoded;
    cs_regs read, written;
    uint8_t read_count, written_count = 0;

    if (classify_reader(insn, out))
        return;
    out->operation = insn->id == X86_INS_POP ? OP_POP : classify_arithmetic(insn, out);
    if (out->operation != OP_OTHER)
        return;
    out->keeps_flags = true;
    cs_regs_access(decoder->capstone, insn, read, &read_count, written, &written_count);
    for (int i = 0; i < written_count; i++) {
        int number = register_number(written[i]);

        out->keeps_flags &= written[i] != X86_REG_EFLAGS;
        if (number >= 0)
            out->clobbers |= 1U << number;
    }
}

bool disassembler_read(struct disassembler *decoder, uint64_t address,
                       struct instruction *instruction)
{
    if (address - decoder->start > WINDOW ||
        address - decoder->start + LONGEST_INSTRUCTION > decoder->size) {
        decoder->start = address;
        decoder->size = module_read(decoder->module, address, decoder->bytes, WINDOW);
    }
    const uint8_t *bytes = decoder->bytes + (address - decoder->start);
    size_t size = decoder->size - (address - decoder->start);
    const cs_x86 *x86 = &decoder->decoded->detail->x86;
    struct operand none = {.base = NO_REGISTER, .index = NO_REGISTER, .opaque = true};

    *instruction = (struct instruction){.address = address, .next = address};
    if (!cs_disasm_iter(decoder->capstone, &bytes, &size, &instruction->next, decoder->decoded))
        return false;
    instruction->target = x86->op_count > 0 ? convert(&x86->operands[0], instruction->next) : none;
    instruction->source = x86->op_count > 1 ? convert(&x86->operands[1], instruction->next) : none;
    classify(decoder, instruction);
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
