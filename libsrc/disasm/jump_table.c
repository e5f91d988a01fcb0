#include "disasm/jump_table.h"

enum {
    FARTHEST_JUMP = 1 << 20,   /* in bytes from the function's start */
    FARTHEST_RANGE_CHECK = 48, /* in bytes from the jump's end */
};

/* What the instructions before a jump have left in the registers. */
struct table_clues {
    uint64_t constant[REGISTER_COUNT];       /* the last PC-relative address that was put there */
    struct jump_table entry[REGISTER_COUNT]; /* the table whose entry it holds */
    size_t count;                            /* one more than the last number compared with */
    uint64_t compared;                       /* where that was */
};

static struct jump_table table_read_by(const struct table_clues *clues, const struct operand *from)
{
    if (operand_register(from) != NO_REGISTER)
        return clues->entry[from->base];
    bool indexes_words = from->in_memory && from->base == NO_REGISTER && from->scale == WORD;

    return (struct jump_table){.address = indexes_words ? from->offset : 0};
}

static void note_clues(struct table_clues *clues, const struct instruction *now)
{
    int to = operand_register(&now->target), from = operand_register(&now->source);
    struct jump_table entry = {0};

    if (now->operation == OP_COMPARE && operand_is_fixed(&now->second) && !now->second.in_memory) {
        clues->count = (uint64_t)now->second.offset + 1;
        clues->compared = now->address;
    }
    if (to == NO_REGISTER)
        return;
    if (now->operation == OP_MOVE && now->slot && !now->source.in_memory)
        clues->constant[to] = now->slot;
    else if (now->operation == OP_MOVE)
        entry = table_read_by(clues, &now->source);
    else if (now->operation == OP_ADD && from != NO_REGISTER)
        entry = (struct jump_table){clues->constant[from] ?: clues->constant[to], .relative = true};
    clues->entry[to] = entry;
}

bool jump_table_find(struct code *code, uint64_t start, const struct instruction *jump,
                     struct jump_table *table)
{
    struct table_clues clues = {0};
    struct instruction now = {.next = start};

    if (jump->slot || jump->address - start > FARTHEST_JUMP)
        return false;
    while (now.next < jump->address && code_decode(code, now.next, &now))
        note_clues(&clues, &now);
    *table = table_read_by(&clues, &jump->source);
    table->count = jump->next - clues.compared < FARTHEST_RANGE_CHECK ? clues.count : SIZE_MAX;
    return now.next == jump->address && table->address;
}

uint64_t jump_table_entry(const struct code *code, const struct jump_table *table, size_t index)
{
    int32_t distance;
    uint64_t address;

    if (table->relative)
        return module_read(code->module, table->address + 4 * index, &distance, 4) == 4
                   ? table->address + distance
                   : 0;
    return module_read(code->module, table->address + 8 * index, &address, 8) == 8 ? address : 0;
}
