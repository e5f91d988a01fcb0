#include "allocators/cpu.h"

#include "symbols/x86_64.h"

struct decoder {
    struct x86_reader reader;
};

struct decoder *decoder_create(const struct module *module)
{
    struct decoder decoder;

    return x86_reader_init(&decoder.reader, module) ? xmemdup(&decoder, sizeof(decoder)) : NULL;
}

void decoder_destroy(struct decoder *decoder)
{
    if (decoder)
        x86_reader_deinit(&decoder->reader);
    free(decoder);
}

/* From 1: the arguments in order, then the other registers that a call may change. Otherwise 0. */
static unsigned scratch_number(const cs_x86_op *operand)
{
    static const uint8_t numbers[X86_REGISTER_COUNT] = {
        [RDI] = 1, [RSI] = 2, [RDX] = 3, [RCX] = 4, [R8] = 5,
        [R9] = 6,  [RAX] = 7, [R10] = 8, [R11] = 9};
    int number = operand->type == X86_OP_REG ? x86_register_number(operand->reg) : -1;

    return number < 0 ? 0 : numbers[number];
}

static enum control control_of(csh capstone, const cs_insn *insn)
{
    switch (insn->id) {
    case X86_INS_NOP:
    case X86_INS_ENDBR64:
        return CONTROL_PADDING;
    case X86_INS_CALL:
        return CONTROL_CALL;
    case X86_INS_JMP:
    case X86_INS_LJMP:
        return CONTROL_JUMP;
    case X86_INS_RET:
        return CONTROL_RETURN;
    case X86_INS_UD0:
#if CS_API_MAJOR < 5
    case X86_INS_UD2B:
#else
    case X86_INS_UD1:
#endif
    case X86_INS_UD2:
    case X86_INS_HLT:
    case X86_INS_INT3:
        return CONTROL_TRAP;
    default:
        if (cs_insn_group(capstone, insn, CS_GRP_RET) || cs_insn_group(capstone, insn, CS_GRP_IRET))
            return CONTROL_TRAP;
        return cs_insn_group(capstone, insn, CS_GRP_JUMP) ||
                       cs_insn_group(capstone, insn, CS_GRP_BRANCH_RELATIVE)
                   ? CONTROL_BRANCH
                   : CONTROL_NEXT;
    }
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
static void describe_effect(const cs_insn *insn, struct instruction *decoded)
{
    const cs_x86 *x86 = &insn->detail->x86;
    unsigned changed = x86->op_count == 2 ? scratch_number(&x86->operands[0]) : 0;

    switch (insn->id) {
    case X86_INS_NOP:
    case X86_INS_ENDBR64:
    case X86_INS_CMP:
    case X86_INS_TEST:
        decoded->harmless = true;
        return;
    case X86_INS_MOV:
        if (changed && x86->operands[0].size == 8 &&
            scratch_number(&x86->operands[1]) <= REGISTER_ARGUMENTS)
            decoded->copies = scratch_number(&x86->operands[1]);
        break;
    case X86_INS_MOVABS:
    case X86_INS_MOVZX:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_LEA:
    case X86_INS_ADD:
    case X86_INS_SUB:
    case X86_INS_AND:
    case X86_INS_OR:
    case X86_INS_XOR:
    case X86_INS_SHL:
    case X86_INS_SHR:
    case X86_INS_SAR:
        break;
    default:
        return;
    }
    decoded->harmless = changed;
    decoded->changes = changed <= REGISTER_ARGUMENTS ? changed : 0;
}

static uint64_t slot_of(const cs_insn *insn)
{
    const cs_x86 *x86 = &insn->detail->x86;

    for (size_t i = 0; i < x86->op_count; i++)
        if (x86->operands[i].type == X86_OP_MEM && x86->operands[i].mem.base == X86_REG_RIP)
            return insn->address + insn->size + x86->operands[i].mem.disp;
    return 0;
}

bool decoder_decode(struct decoder *decoder, uint64_t address, struct instruction *decoded)
{
    const cs_insn *insn = x86_read(&decoder->reader, address);

    if (!insn)
        return false;
    const cs_x86 *x86 = &insn->detail->x86;

    *decoded = (struct instruction){
        .address = insn->address,
        .length = insn->size,
        .control = control_of(decoder->reader.capstone, insn),
        .slot = slot_of(insn),
        .emulated = is_emulated(insn->bytes),
    };
    if (decoded->control >= CONTROL_CALL && decoded->control <= CONTROL_JUMP && x86->op_count &&
        x86->operands[0].type == X86_OP_IMM)
        decoded->target = x86->operands[0].imm;
    describe_effect(insn, decoded);
    return true;
}

/* What the instructions before a jump have left in the registers. */
struct table_clues {
    uint64_t constant[X86_REG_ENDING]; /* the last address that a lea put there */
    struct jump_table entry[X86_REG_ENDING];
    size_t count;      /* one more than the last number compared with */
    uint64_t compared; /* where that was */
};

static struct jump_table table_read_by(const struct table_clues *clues, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_REG)
        return clues->entry[operand->reg];
    if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_INVALID &&
        operand->mem.scale == 8)
        return (struct jump_table){.address = operand->mem.disp};
    return (struct jump_table){0};
}

static void note_clues(struct table_clues *clues, const cs_insn *insn)
{
    const cs_x86_op *to = &insn->detail->x86.operands[0], *from = to + 1;

    if (insn->detail->x86.op_count != 2)
        return;
    if (insn->id == X86_INS_CMP && from->type == X86_OP_IMM) {
        clues->count = (uint64_t)from->imm + 1;
        clues->compared = insn->address;
    }
    if (insn->id == X86_INS_CMP || insn->id == X86_INS_TEST || to->type != X86_OP_REG)
        return;
    struct jump_table entry = {0};

    if (insn->id == X86_INS_LEA)
        clues->constant[to->reg] = slot_of(insn);
    else if (insn->id == X86_INS_MOV)
        entry = table_read_by(clues, from);
    else if (insn->id == X86_INS_ADD && from->type == X86_OP_REG)
        entry = (struct jump_table){
            .address = clues->constant[from->reg] ?: clues->constant[to->reg],
            .relative = true,
        };
    clues->entry[to->reg] = entry;
}

bool decoder_find_table(struct decoder *decoder, uint64_t start, uint64_t jump,
                        struct jump_table *table)
{
    enum {
        NEARBY = 48
    };
    struct table_clues clues = {0};
    const cs_insn *insn = x86_read(&decoder->reader, start);

    for (; insn && insn->address - start < jump - start;
         insn = x86_read(&decoder->reader, insn->address + insn->size))
        note_clues(&clues, insn);
    if (!insn || insn->address != jump || insn->id != X86_INS_JMP)
        return false;
    *table = table_read_by(&clues, &insn->detail->x86.operands[0]);
    table->count = jump + insn->size - clues.compared < NEARBY ? clues.count : SIZE_MAX;
    return table->address;
}

enum relocation_kind cpu_relocation_kind(uint32_t type)
{
    switch (type) {
    case R_X86_64_JUMP_SLOT:
    case R_X86_64_GLOB_DAT:
        return RELOCATION_LINK;
    case R_X86_64_64:
        return RELOCATION_SYMBOL;
    case R_X86_64_RELATIVE:
        return RELOCATION_RELATIVE;
    case R_X86_64_IRELATIVE:
        return RELOCATION_IFUNC;
    default:
        return RELOCATION_OTHER;
    }
}
