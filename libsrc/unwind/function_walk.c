#include "unwind/function_walk.h"

#include <sys/param.h>

#include "disasm/jump_table.h"
#include "disasm/plt.h"
#include "unwind/frame_state.h"

enum {
    DEEPEST_NESTING = 64,
    LARGEST_TABLE = 4096,
    LONGEST_SEARCH = 16 << 10, /* in bytes, for what leads up to a jump through a table */
    MOST_FAILED_SEARCHES = 4,
    LONGEST_PADDING = 64,
    LARGEST_UNNAMED_FUNCTION = 16 << 10,
    EDGES_PER_DECODING = 64, /* take about as long */
};

/* A path's step to an instruction. */
struct arrival {
    uint64_t address;
    struct frame_state state;
    size_t from; /* an index into the nodes */
};

/* An instruction that was reached. */
struct node {
    uint64_t address, next;   /* `next` is 0 if it does not decode */
    struct frame_state state; /* what holds on all paths so far */
    size_t parent;            /* the node that first led here */
    bool is_call;
    bool confirmed; /* a path leads from here to an end with a clean frame, so the state is right */
    bool assumed;   /* not confirmed, and reached only if some call returns */
};

struct edge {
    size_t from, to;
};

struct function {
    struct function_walks *walks;
    uint64_t entry, size; /* the size is 0 if no symbol tells it */
    VEC(struct arrival) pending;
    VEC(struct arrival) doubtful; /* pending too, but after a call or from a jump table */
    VEC(struct node) nodes;
    VEC(struct edge) edges;
    struct map node_at; /* an address to an index into `nodes` */
    size_t current;     /* the node that is being followed */

    unsigned failed_searches; /* for jump tables */
    bool guessed, may_return;
    bool contradicted; /* so the entry is no function's, or a path was taken that does not exist */
    bool has_bad_instruction;
};

static bool has_rule(const struct function_walks *walks, uint64_t address)
{
    return rules_find(walks->known, address) != RULE_NONE;
}

static bool is_start(const struct function_walks *walks, uint64_t address)
{
    return map_find(&walks->starts, address) ||
           rule_has_no_frame(rules_find(walks->known, address));
}

static void go_to(struct function *function, uint64_t address, const struct frame_state *state)
{
    vec_push(&function->pending, {address, *state, function->current});
}

/* Whether it goes through a slot of the GOT, by itself or by way of a PLT entry. */
static bool is_import(struct function_walks *walks, const struct instruction *transfer)
{
    struct instruction stub;

    return transfer->slot || (transfer->destination &&
                              code_decode_entry(&walks->code, transfer->destination, &stub) &&
                              stub.operation == OP_JUMP && stub.slot);
}

static bool remember_return(struct function_walks *walks, uint64_t callee, bool may_return)
{
    *map_insert(&walks->returns, callee, NULL) = may_return;
    return may_return;
}

static bool callee_may_return(struct function_walks *walks, const struct instruction *transfer)
{
    uint64_t callee = transfer->destination ?: transfer->slot;
    const uint64_t *known = map_find(&walks->returns, callee);

    if (known || !callee)
        return !known || *known;
    if (!is_import(walks, transfer))
        return function_walk(walks, callee);
    const char *name = walks->reads_imports ? plt_resolve(&walks->code, transfer).name : NULL;

    return remember_return(walks, callee, !name || !plt_never_returns(name));
}

static void call(struct function *function, const struct instruction *now,
                 const struct frame_state *state)
{
    /* A call of the next instruction is a way to push an address. */
    function->contradicted |= now->destination == now->next;
    /* See looks_like_function(). */
    function->contradicted |= function->guessed && !frame_state_suits_a_call(state);
    function->nodes.items[function->current].is_call = true;
    if (!function->contradicted && callee_may_return(function->walks, now))
        vec_push(&function->doubtful, {now->next, *state, function->current});
}

/* Decoding must begin at an instruction. The entry is no good for a jump in a distant part. */
static uint64_t search_start(struct function *function, uint64_t jump)
{
    size_t *budget = &function->walks->code.budget;
    uint64_t start = jump;

    vec_each (node, &function->nodes)
        if (node->address < start && jump - node->address < LONGEST_SEARCH)
            start = node->address;
    *budget -= MIN(*budget, function->nodes.count / EDGES_PER_DECODING);
    return start;
}

/*
 * A table that the code does not bound is taken as far as it points into the function. False if the
 * jump may lead elsewhere too.
 */
static bool follow_table(struct function *function, const struct instruction *jump,
                         const struct frame_state *state)
{
    struct code *code = &function->walks->code;
    size_t before = function->doubtful.count;
    struct jump_table table;

    /* A search is slow, and a threaded interpreter has hundreds of jumps. */
    if (function->failed_searches == MOST_FAILED_SEARCHES)
        return false;
    if (!jump_table_find(code, search_start(function, jump->address), jump, &table)) {
        function->failed_searches++;
        return false;
    }
    bool bounded = table.count <= LARGEST_TABLE;

    for (size_t i = 0; i < MIN(table.count, LARGEST_TABLE); i++) {
        uint64_t target = jump_table_entry(code, &table, i);
        struct instruction first;

        /* clang sends the cases that cannot happen to the function's end. */
        if (target == function->entry + function->size && code->budget) {
            code->budget--;
            continue;
        }
        if (!bounded && target - function->entry >= function->size)
            break;
        if (!code_decode(code, target, &first)) {
            function->doubtful.count = before;
            return false;
        }
        vec_push(&function->doubtful, {target, *state, function->current});
    }
    return bounded;
}

static void jump(struct function *function, const struct instruction *now,
                 const struct frame_state *state)
{
    struct function_walks *walks = function->walks;
    bool clean = frame_state_is_clean(state);

    if (clean && now->destination != function->entry &&
        (map_find(&walks->starts, now->destination) || is_import(walks, now))) {
        function->may_return |= callee_may_return(walks, now);
        function->nodes.items[function->current].confirmed |= now->destination != 0;
    } else if (now->destination) {
        go_to(function, now->destination, state);
    } else if (!follow_table(function, now, state)) {
        /* longjmp() and its like load the stack pointer before they jump. */
        function->may_return |= frame_state_rule(state) != RULE_NONE;
    }
}

/* Merges the arrival into what is known of its instruction. NULL if that brings nothing new. */
static struct node *arrive(struct function *function, const struct arrival *arrival)
{
    bool added;
    uint64_t *index = map_insert(&function->node_at, arrival->address, &added);

    if (added) {
        *index = function->nodes.count;
        vec_push(&function->nodes,
                 {.address = arrival->address, .state = arrival->state, .parent = arrival->from});
    }
    vec_push(&function->edges, {arrival->from, *index});
    function->current = *index;
    struct node *known = &function->nodes.items[*index];
    struct frame_state before = known->state;

    function->contradicted |= !frame_state_merge(&known->state, &arrival->state);
    return added || memcmp(&before, &known->state, sizeof(before)) != 0 ? known : NULL;
}

static void step(struct function *function, struct arrival arrival)
{
    struct node *known = arrive(function, &arrival);
    struct instruction now;

    if (!known)
        return;
    if (!code_decode(&function->walks->code, arrival.address, &now)) {
        function->may_return = function->has_bad_instruction = true;
        return;
    }
    struct frame_state state = known->state;

    known->next = now.next;
    if (now.operation == OP_RETURN) {
        function->may_return = true;
        known->confirmed = frame_state_is_clean(&state);
        function->contradicted |= frame_state_depth(&state) > ENTRY_DEPTH;
    } else if (now.operation == OP_CALL) {
        frame_state_step(&state, &now);
        call(function, &now, &state);
    } else if (now.operation != OP_TRAP) {
        function->contradicted |= !frame_state_step(&state, &now);
        if (now.operation >= OP_BRANCH)
            jump(function, &now, &state);
        if (now.operation == OP_JUMP)
            return;
        if (frame_state_is_clean(&state) || !map_find(&function->walks->starts, now.next))
            go_to(function, now.next, &state);
    }
}

/*
 * A compiler may know that a call does not return when we do not, and put anything after it. So
 * the surer paths are walked first, and this one is left if it leads to code that they or the
 * symbols account for in another way.
 */
static bool may_go_on(struct function *function, const struct arrival *arrival)
{
    struct function_walks *walks = function->walks;
    struct instruction now = {.next = arrival->address};

    do {
        const uint64_t *index = map_find(&function->node_at, now.next);
        struct frame_state merged = arrival->state;

        if (is_start(walks, now.next) && !frame_state_is_clean(&merged))
            return false;
        if (index)
            return frame_state_merge(&merged, &function->nodes.items[*index].state);
    } while (now.next - arrival->address < LONGEST_PADDING &&
             code_decode(&walks->code, now.next, &now) && now.operation == OP_NOP);
    return true;
}

static void confirm_backwards(struct function *function)
{
    size_t *budget = &function->walks->code.budget;
    struct node *nodes = function->nodes.items;

    for (bool changed = true; changed && *budget;) {
        changed = false;
        for (size_t i = function->edges.count; i--;) {
            struct edge edge = function->edges.items[i];

            changed |= nodes[edge.to].confirmed && !nodes[edge.from].confirmed;
            nodes[edge.from].confirmed |= nodes[edge.to].confirmed;
        }
        *budget -= MIN(*budget, function->edges.count / EDGES_PER_DECODING);
    }
    vec_each (node, &function->nodes)
        node->assumed = !node->confirmed && (nodes[node->parent].assumed ||
                                             (node > nodes && nodes[node->parent].is_call));
}

static bool is_unaligned_call(const struct node *node)
{
    int32_t depth = frame_state_depth(&node->state);

    return node->is_call && depth && depth_to_cfa(depth) % convention.stack_alignment;
}

/*
 * Past a call that in truth never returns lies other code. If that is the next function, its calls
 * seem to be unaligned, or it overwrites the frame pointer.
 */
static bool assumptions_hold(const struct function *function)
{
    vec_each (node, &function->nodes)
        if (node->assumed &&
            (is_unaligned_call(node) || frame_state_rule(&node->state) == RULE_NONE))
            return false;
    return true;
}

/* If it is the next .cold part, nothing shows. But those lie far from their functions. */
static bool is_far(const struct function *function, const struct node *node)
{
    return node->address - function->entry >= (function->size ?: LARGEST_UNNAMED_FUNCTION);
}

static void explore(struct function *function)
{
    struct frame_state at_entry = frame_state_at_entry();
    /* Of a function that has CFI, we only want to know whether it returns. */
    bool described = has_rule(function->walks, function->entry);
    const uint64_t *size = map_find(&function->walks->starts, function->entry);

    function->size = size ? *size : 0;
    go_to(function, function->entry, &at_entry);
    while (!function->contradicted && !(described && function->may_return)) {
        if (function->pending.count) {
            step(function, function->pending.items[--function->pending.count]);
        } else if (function->doubtful.count) {
            struct arrival arrival = function->doubtful.items[--function->doubtful.count];

            if (may_go_on(function, &arrival))
                step(function, arrival);
        } else {
            break;
        }
    }
    confirm_backwards(function);
    /* A path that was cut short might have contradicted the others. */
    function->contradicted |= !function->walks->code.budget;
}

static void keep_rules(struct function *function)
{
    struct function_walks *walks = function->walks;
    bool trusting = assumptions_hold(function);

    if (function->contradicted || has_rule(walks, function->entry))
        return;
    vec_each (node, &function->nodes) {
        uint64_t rule = frame_state_rule(&node->state);
        bool added;

        if (!node->next || (node->assumed && (!trusting || is_far(function, node))))
            continue;
        uint64_t *index = map_insert(&walks->found_at, node->address, &added);

        if (added) {
            *index = walks->found.count;
            walks->with_rule += rule != RULE_NONE;
            vec_push(&walks->found, {node->address, node->next, rule});
        } else if (walks->found.items[*index].rule != rule) {
            walks->found.items[*index].rule = RULE_NONE;
        }
    }
}

static void function_deinit(struct function *function)
{
    vec_deinit(&function->nodes);
    vec_deinit(&function->edges);
    vec_deinit(&function->pending);
    vec_deinit(&function->doubtful);
    map_deinit(&function->node_at);
}

bool function_walk(struct function_walks *walks, uint64_t entry)
{
    CLEANUP(function_deinit) struct function function = {.walks = walks, .entry = entry};
    const uint64_t *known = map_find(&walks->returns, entry);

    if (known)
        return *known;
    map_insert(&walks->starts, entry, NULL);
    if (walks->nesting == DEEPEST_NESTING) {
        vec_push(&walks->later, entry);
        return true;
    }
    remember_return(walks, entry, true); /* for calls of itself */
    walks->nesting++;
    explore(&function);
    walks->nesting--;
    keep_rules(&function);
    return remember_return(walks, entry,
                           (function.may_return || function.contradicted) &&
                               !map_find(&walks->never_return, entry));
}

/*
 * Walked as if it were an entry, a place within a function has a depth that is too small. Then the
 * epilogue pops too much, and the calls seem to be made with a stack that is not aligned.
 */
static bool looks_like_function(const struct function *function)
{
    bool has_call = false, all_aligned = true;

    vec_each (node, &function->nodes) {
        has_call |= node->is_call && frame_state_rule(&node->state) != RULE_NONE;
        all_aligned &= !is_unaligned_call(node);
    }
    return !function->has_bad_instruction &&
           (function->nodes.items[0].confirmed || (has_call && all_aligned));
}

void function_walk_guess(struct function_walks *walks, uint64_t entry)
{
    CLEANUP(function_deinit)
    struct function function = {.walks = walks, .entry = entry, .guessed = true};

    if (map_find(&walks->returns, entry))
        return;
    explore(&function);
    if (looks_like_function(&function))
        keep_rules(&function);
}

void function_walks_deinit(struct function_walks *walks)
{
    code_deinit(&walks->code);
    map_deinit(&walks->starts);
    map_deinit(&walks->returns);
    map_deinit(&walks->never_return);
    vec_deinit(&walks->later);
    vec_deinit(&walks->found);
    map_deinit(&walks->found_at);
}
