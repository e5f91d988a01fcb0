#include "disasm/control_flow.h"

#include "disasm/jump_table.h"

enum {
    LARGEST_TABLE = 4096,
    LARGEST_FLOW = 100000
};

struct traversal {
    struct flow *flow;
    struct code *code;
    flow_guide *guide;
    void *context;
    VEC(uint64_t) pending;
    struct map taken_whole; /* the starts of the extents that take_whole() has seen */
};

static bool holds(const struct extent *extent, uint64_t address)
{
    return extent && address >= extent->start && address < extent->end;
}

static void jump_to(struct traversal *walk, uint64_t address)
{
    map_insert(&walk->flow->targets, address, NULL);
    vec_push(&walk->pending, address);
}

/*
 * Landing pads and the cases of a switch are reached by no direct jump. Only a compiler makes them,
 * and it puts no data among a function's instructions, so all of such a function is code.
 */
static void take_whole(struct traversal *walk, const struct extent *extent)
{
    bool added;

    map_insert(&walk->taken_whole, extent->start, &added);
    if (!added)
        return;
    if (!code_sweep(walk->code, extent)) {
        walk->flow->unsure = true;
        return;
    }
    for (uint64_t at = extent->start; at < extent->end; at++)
        if (map_find(&walk->code->boundaries, at))
            vec_push(&walk->pending, at);
}

/* False if the jump is no switch, but a tail call through a pointer. */
static bool follow_table(struct traversal *walk, const struct instruction *jump,
                         const struct extent *extent)
{
    struct jump_table table;
    AUTO_VEC VEC(uint64_t) cases = {0};
    bool is_switch = false;

    if (!jump_table_find(walk->code, extent->start, jump, &table))
        return false;
    for (size_t i = 0; i < table.count && i < LARGEST_TABLE; i++) {
        uint64_t target = jump_table_entry(walk->code, &table, i);

        /* clang sends the cases that cannot happen to the function's end. */
        if (target == extent->end)
            continue;
        if (!code_is_boundary(walk->code, target))
            break;
        is_switch |= holds(extent, target) && target != extent->start;
        vec_push(&cases, target);
    }
    if (!is_switch)
        return false;
    take_whole(walk, extent);
    vec_each (target, &cases)
        jump_to(walk, *target);
    return true;
}

/* Returns whether the path may go on with the next instruction. */
static bool transfer(struct traversal *walk, const struct instruction *from,
                     const struct extent *extent)
{
    bool is_call = from->operation == OP_CALL;

    if (!is_call && holds(extent, from->destination)) {
        jump_to(walk, from->destination);
    } else if (is_call || from->destination || !extent || !follow_table(walk, from, extent)) {
        struct destination to = plt_resolve(walk->code, from);

        if (to.address != from->destination && !extents_is_start(&walk->code->extents, to.address))
            to.address = 0;
        enum flow_choice choice = walk->guide(from, &to, walk->context);

        if (choice == FLOW_ENTER && to.address)
            jump_to(walk, to.address);
        if (choice == FLOW_END && is_call)
            return false;
    }
    return from->operation != OP_JUMP;
}

static enum flow_choice stay_in_call(const struct instruction *from, const struct destination *to,
                                     void *context)
{
    (void)context;
    return from->operation == OP_CALL || to->variable ? FLOW_PASS : FLOW_ENTER;
}

static bool callee_returns(struct traversal *walk, const struct instruction *call)
{
    if (!walk->flow->callee_levels)
        return false;

    CLEANUP(flow_deinit) struct flow callee = {.callee_levels = walk->flow->callee_levels - 1};
    struct destination to = plt_resolve(walk->code, call);

    if (to.address && !to.variable)
        flow_walk(&callee, walk->code, to.address, stay_in_call, NULL);
    return callee.returns.count;
}

static void step(struct traversal *walk, uint64_t address)
{
    const struct extent *extent = extents_find(&walk->code->extents, address);
    struct flow *flow = walk->flow;
    struct instruction now;

    if (flow->lengths.count >= LARGEST_FLOW || !code_decode(walk->code, address, &now)) {
        flow->unsure = true;
        return;
    }
    *map_insert(&flow->lengths, address, NULL) = now.next - address;
    if (now.operation == OP_RETURN)
        vec_push(&flow->returns, address);
    if (now.operation >= OP_RETURN)
        return;
    if (now.operation < OP_BRANCH && now.operation != OP_NOP && now.slot)
        vec_push(&flow->slots, now.slot);
    if (now.operation >= OP_BRANCH && !transfer(walk, &now, extent))
        return;
    if (now.operation == OP_CALL && extent && extent->has_handlers)
        take_whole(walk, extent);

    /* What follows a call that never returns may be anything, unless the function goes on. */
    if (now.operation == OP_CALL && !extent && !callee_returns(walk, &now))
        flow->unsure = true;
    else if (!extent || holds(extent, now.next) ||
             (now.operation != OP_CALL && now.operation != OP_NOP))
        vec_push(&walk->pending, now.next);
}

void flow_walk(struct flow *flow, struct code *code, uint64_t entry, flow_guide *guide,
               void *context)
{
    struct traversal walk = {.flow = flow, .code = code, .guide = guide, .context = context};

    vec_push(&walk.pending, entry);
    while (walk.pending.count) {
        uint64_t address = walk.pending.items[--walk.pending.count];

        if (!map_find(&flow->lengths, address))
            step(&walk, address);
    }
    vec_deinit(&walk.pending);
    map_deinit(&walk.taken_whole);
}

void flow_deinit(struct flow *flow)
{
    map_deinit(&flow->lengths);
    map_deinit(&flow->targets);
    vec_deinit(&flow->returns);
    vec_deinit(&flow->slots);
}

bool flow_splits_instruction(const struct flow *flow, uint64_t address)
{
    for (uint64_t back = 1; back < LONGEST_INSTRUCTION; back++) {
        const uint64_t *length = map_find(&flow->lengths, address - back);

        if (length && *length > back)
            return true;
    }
    return false;
}
