#include "unwind/frame_state.h"

#include "arch/frame_layout.h"

enum {
    LARGEST_FRAME = 1 << 30,
    DEEPEST_SAVE = 4096,
    HAS_LINK_REGISTER = ARCH_FOLLOWED_GENERAL == ARCH_FOLLOWED_COUNT,
    LINK_REGISTER = FRAME_REGISTERS - 1, /* its index, if so */
};

static const int followed[] = {ARCH_FOLLOWED_REGISTERS};

/* NULL if rules do not depend on the register. */
static struct frame_register *frame_register(struct frame_state *state, int number)
{
    for (int i = 0; i < FRAME_REGISTERS; i++)
        if (followed[i] == number)
            return &state->registers[i];
    return NULL;
}

/* The depth of a register plus an offset. It is negative for a place above the frame. */
static int32_t depth_of(struct frame_state *state, int number, int64_t offset)
{
    int32_t base = number == NO_REGISTER ? 0 : state->depths[number];

    if (!base || offset <= -LARGEST_FRAME || offset >= LARGEST_FRAME ||
        base - offset >= LARGEST_FRAME)
        return 0;
    return base > offset ? base - offset : -1;
}

/* Of the operand's sum, whether or not that is then used as an address. */
static int32_t operand_depth(struct frame_state *state, const struct operand *operand)
{
    return operand->index == NO_REGISTER && !operand->opaque && operand->size == WORD
               ? depth_of(state, operand->base, operand->offset)
               : 0;
}

static void set_register(struct frame_state *state, int number, int32_t depth)
{
    struct frame_register *known = frame_register(state, number);

    if (number != NO_REGISTER)
        state->depths[number] = depth > 0 || number == convention.stack_pointer ? depth : 0;
    if (known)
        known->changed = true;
}

static void store(struct frame_state *state, int number, int32_t depth)
{
    struct frame_register *known = frame_register(state, number);

    if (!known || depth <= 0 || depth % WORD)
        return;
    /* Where there is a link register, gcc saves it below all of a frame's variables. */
    if (!known->changed && !known->saved_at && (HAS_LINK_REGISTER || depth <= DEEPEST_SAVE))
        known->saved_at = depth;
    /* To save it again is a sign of another function, after a call that never returns. */
    else if (HAS_LINK_REGISTER && known->changed && known == &state->registers[LINK_REGISTER] &&
             depth > known->saved_at)
        known->saved_at = 0;
}

static void load(struct frame_state *state, int number, int32_t depth)
{
    struct frame_register *known = frame_register(state, number);

    set_register(state, number, 0);
    if (known && depth && known->saved_at == depth)
        known->changed = false;
}

static void pop(struct frame_state *state, int number)
{
    int32_t top = frame_state_depth(state);

    state->depths[convention.stack_pointer] = depth_of(state, convention.stack_pointer, WORD);
    load(state, number, top);
}

static void execute(struct frame_state *state, const struct instruction *now)
{
    int to = operand_register(&now->target), from = operand_register(&now->source);
    int sp = convention.stack_pointer;
    bool by_constant = operand_is_fixed(&now->source) && !now->source.in_memory &&
                       now->target.size == WORD && now->source.offset != INT64_MIN;

    if (now->operation == OP_PUSH) {
        state->depths[sp] = depth_of(state, sp, -WORD);
        store(state, from, state->depths[sp]);
    } else if (now->operation == OP_POP) {
        pop(state, to);
    } else if (now->operation == OP_LEAVE) {
        state->depths[sp] = depth_of(state, convention.frame_pointer, 0);
        pop(state, convention.frame_pointer);
        return;
    } else if (now->operation == OP_MOVE && now->target.in_memory) {
        store(state, from, operand_depth(state, &now->target));
    } else if (now->operation == OP_MOVE && now->source.in_memory) {
        load(state, to, operand_depth(state, &now->source));
    } else if (now->operation == OP_MOVE) {
        set_register(state, to, now->target.size == WORD ? operand_depth(state, &now->source) : 0);
    } else if (now->operation == OP_ADD && by_constant) {
        set_register(state, to, depth_of(state, to, now->source.offset));
    } else if (now->operation == OP_SUBTRACT && by_constant) {
        set_register(state, to, depth_of(state, to, -now->source.offset));
    } else {
        set_register(state, to, 0);
    }
    uint32_t lost = now->operation == OP_CALL ? ~convention.preserved : now->clobbers;

    for (int i = 0; i < REGISTER_COUNT; i++)
        if (lost >> i & 1)
            set_register(state, i, 0);
}

/* V8 does, having pushed a copy of it above more arguments, and then jumps to another function. */
static bool overwrites_return_address(struct frame_state *state, const struct instruction *now)
{
    return !HAS_LINK_REGISTER && now->operation == OP_MOVE && now->target.in_memory &&
           operand_depth(state, &now->target) == ENTRY_DEPTH;
}

bool frame_state_step(struct frame_state *state, const struct instruction *instruction)
{
    int32_t before = frame_state_depth(state) ?: INT32_MAX;

    if (overwrites_return_address(state, instruction))
        return false;
    execute(state, instruction);
    int32_t after = frame_state_depth(state);

    /* What the stack pointer has risen past is saved no more. */
    for (int i = 0; i < FRAME_REGISTERS; i++)
        if (after && after < state->registers[i].saved_at && state->registers[i].saved_at <= before)
            state->registers[i].saved_at = 0;
    return !after || after >= ENTRY_DEPTH;
}

bool frame_state_is_clean(const struct frame_state *state)
{
    for (int i = 0; i < FRAME_REGISTERS; i++)
        if (state->registers[i].changed)
            return false;
    return frame_state_depth(state) == ENTRY_DEPTH;
}

bool frame_state_suits_a_call(const struct frame_state *state)
{
    return HAS_LINK_REGISTER ? state->registers[LINK_REGISTER].saved_at
                             : frame_state_depth(state) != ENTRY_DEPTH;
}

bool frame_state_merge(struct frame_state *state, const struct frame_state *other)
{
    int32_t depth = frame_state_depth(state), other_depth = frame_state_depth(other);
    bool possible = depth == other_depth || !depth || !other_depth;

    for (int i = 0; i < REGISTER_COUNT; i++)
        if (state->depths[i] != other->depths[i])
            state->depths[i] = 0;
    for (int i = 0; i < FRAME_REGISTERS; i++) {
        struct frame_register *mine = &state->registers[i];
        const struct frame_register *theirs = &other->registers[i];

        mine->saved_at = mine->saved_at == theirs->saved_at ? mine->saved_at : 0;
        mine->changed |= theirs->changed;
        /* alloca() makes the depths differ, and a function that uses it has a frame pointer. */
        possible |= state->depths[followed[i]] != 0;
    }
    return possible;
}

uint64_t frame_state_rule(const struct frame_state *state)
{
    /* The return address is where the call pushed it, unless the loop finds a link register. */
    struct frame_layout layout = {
        .cfa_register = convention.stack_pointer,
        .saved[ARCH_FOLLOWED_COUNT - 1] = {SAVED_AT_OFFSET, -convention.pushed_by_call}};

    for (int i = 0; i < FRAME_REGISTERS; i++) {
        int32_t saved_at = state->registers[i].saved_at;
        /* A frame pointer points to where it is saved. Its rule outlasts changes of the depth. */
        bool is_frame_pointer = followed[i] == convention.frame_pointer && saved_at &&
                                state->depths[followed[i]] == saved_at;

        if (state->registers[i].changed && !saved_at)
            return RULE_NONE;
        if (is_frame_pointer || !state->depths[layout.cfa_register])
            layout.cfa_register = followed[i];
        layout.saved[i].place = saved_at ? SAVED_AT_OFFSET : SAVED_UNCHANGED;
        layout.saved[i].where = -depth_to_cfa(saved_at);
    }
    layout.cfa_offset = depth_to_cfa(state->depths[layout.cfa_register]);
    return state->depths[layout.cfa_register] ? frame_layout_rule(&layout) : RULE_NONE;
}
