#include "allocators/placement.h"

#include "allocators/known.h"
#include "disasm/control_flow.h"

enum {
    LONGEST_SLIDE = 24,
    MOST_SITES = 8192,
    CALLEE_LEVELS = 3,
    DECODING_BUDGET = 2000000,
};

/*
 * What a custom allocator may tail-call, as in `return memset(block, 0, size)`. None of them
 * throws, so a return probe on the jump to one is safe.
 */
static const struct quiet_function {
    const char *name;
    bool returns_argument; /* its first, so the result is known at the jump */
} quiet_functions[] = {
    {"memset", true},        {"memcpy", true},        {"memmove", true},
    {"strcpy", true},        {"strncpy", true},       {"__memset_chk", true},
    {"__memcpy_chk", true},  {"__memmove_chk", true}, {"__strcpy_chk", true},
    {"__strncpy_chk", true}, {"strdup", false},       {"strndup", false},
    {"sbrk", false},
};

bool placement_read_code(struct placement *placement, struct symbolizer *symbolizer,
                         struct module *module)
{
    if (!code_init(&placement->code, module, DECODING_BUDGET))
        return false;
    extents_init(&placement->code.extents, symbolizer, module);
    return true;
}

static bool is_mapping(enum site_role role)
{
    return role == SITE_MMAP || role == SITE_MUNMAP || role == SITE_MREMAP;
}

static const struct site *site_of(const struct placement *placement, uint64_t address)
{
    const uint64_t *index = address ? map_find(&placement->entries, address) : NULL;

    return index ? &placement->found->sites.items[*index] : NULL;
}

static const struct entry_point *imported_entry(const struct destination *to)
{
    return to->name && !to->variable ? entry_point_named(to->name) : NULL;
}

/* A cold part jumps back into its function. A jump to a function's start is a tail call. */
static enum flow_choice follow_jumps(const struct instruction *from, const struct destination *to,
                                     void *context)
{
    return from->operation == OP_CALL || to->name || site_of(context, to->address) ? FLOW_PASS
                                                                                   : FLOW_ENTER;
}

static bool is_entered_between(struct placement *placement, uint64_t entry, uint64_t last)
{
    CLEANUP(flow_deinit) struct flow flow = {0};

    flow_walk(&flow, &placement->code, entry, follow_jumps, placement);
    for (uint64_t at = entry + 1; at <= last; at++)
        if (map_find(&flow.targets, at) || site_of(placement, at))
            return true;
    return flow.unsure;
}

/* `holds` tells, for each argument register, which argument is in it. False if it is in none. */
static bool find_argument(const uint8_t *holds, uint8_t *argument)
{
    if (!*argument || holds[*argument] == *argument)
        return true;
    for (unsigned i = 1; i <= REGISTER_ARGUMENTS; i++) {
        if (holds[i] == *argument) {
            *argument = i;
            return true;
        }
    }
    return false;
}

/* Which argument register the operand is, counted from 1. Otherwise 0. */
static unsigned argument_in(const struct operand *operand)
{
    for (unsigned i = 0; i < REGISTER_ARGUMENTS; i++)
        if (operand_register(operand) == convention.arguments[i])
            return i + 1;
    return 0;
}

void placement_slide(struct placement *placement, struct site *site)
{
    const struct extent *extent = extents_find(&placement->code.extents, site->address);
    uint8_t holds[REGISTER_ARGUMENTS + 1] = {0};
    struct site slid = *site;
    struct instruction now;
    uint64_t at = site->address;

    for (unsigned i = 1; i <= REGISTER_ARGUMENTS; i++)
        holds[i] = i;
    for (int i = 0;; i++, at = now.next) {
        if (i == LONGEST_SLIDE || !extent || at >= extent->end ||
            !code_decode(&placement->code, at, &now))
            return;
        if (now.emulated)
            break;
        unsigned changed = argument_in(&now.target);
        bool copies =
            now.operation == OP_MOVE && now.target.size == WORD && now.source.size == WORD;

        if (!now.harmless || (changed && is_mapping(site->role)))
            return;
        if (changed)
            holds[changed] = holds[copies ? argument_in(&now.source) : 0];
    }
    if (at != site->address && find_argument(holds, &slid.size) &&
        find_argument(holds, &slid.count) && find_argument(holds, &slid.pointer) &&
        !is_entered_between(placement, site->address, at) &&
        module_offset_of(placement->code.module, at, &slid.offset))
        *site = slid;
}

void placement_avoid_return_probes(struct placement *placement)
{
    /* Mappings are seen at their system calls, and have no probes. */
    vec_each (site, &placement->found->sites)
        if (site->end == END_RETURN)
            site->end = is_mapping(site->role) ? END_NONE : END_AT_EXITS;
}

struct exit_search {
    struct placement *placement;
    enum site_role role;
    VEC(uint64_t) quiet_jumps;
    bool through_pointer, lost;
};

/* Whether a call can be ended from its tail jump to the function of this name. */
static bool is_quiet(const struct exit_search *search, const char *name)
{
    const struct entry_point *entry = entry_point_named(name);
    bool can_await = !search->placement->no_return_probes;

    /* A string cannot be measured before it has been copied. */
    for (size_t i = 0; i < ARRAY_SIZE(quiet_functions); i++)
        if (strcmp(name, quiet_functions[i].name) == 0)
            return can_await ||
                   (quiet_functions[i].returns_argument && search->role != SITE_ALLOC_STRING);
    return can_await && entry && !entry->throws;
}

static enum flow_choice seek_exits(const struct instruction *from, const struct destination *to,
                                   void *context)
{
    struct exit_search *search = context;
    const struct site *site = site_of(search->placement, to->address);
    const struct entry_point *entry = imported_entry(to);

    if (from->operation == OP_CALL)
        return FLOW_PASS;
    search->through_pointer |= to->variable;
    if (site && site->end == END_RETURN)
        return FLOW_END;
    if (to->address || to->variable)
        return FLOW_ENTER;
    /* The ends of these are probed wherever they are. Those of a nothrow new may not be. */
    if (entry && search->placement->standard && entry->family != FAMILY_CXX && !entry->throws &&
        entry->role != SITE_FREE)
        return FLOW_END;
    if (to->name && is_quiet(search, to->name) && from->operation == OP_JUMP)
        vec_push(&search->quiet_jumps, from->address);
    else
        search->lost = true;
    return FLOW_END;
}

/*
 * Walks the functions whose addresses the code takes: a jump through a pointer may go there. False
 * if there are none.
 */
static bool follow_pointers(struct flow *flow, struct exit_search *search)
{
    struct code *code = &search->placement->code;
    size_t count = flow->slots.count;
    bool any = false;

    for (size_t i = 0; i < count; i++) {
        uint64_t slot = flow->slots.items[i];
        uint64_t function =
            extents_is_start(&code->extents, slot) ? slot : plt_resolve_slot(code, slot).address;
        const struct site *site = site_of(search->placement, function);

        if (!extents_is_start(&code->extents, function))
            continue;
        any = true;
        if (!(site && site->end == END_RETURN))
            flow_walk(flow, code, function, seek_exits, search);
    }
    return any;
}

static bool add_exit(struct placement *placement, size_t index, const struct flow *flow,
                     uint64_t address, bool is_jump)
{
    enum site_end end = is_jump && !placement->no_return_probes ? END_RETURN : END_NONE;
    struct site *owner = &placement->found->sites.items[index];
    struct site exit = {
        .role = SITE_EXIT,
        .end = end,
        .pointer = is_jump && placement->no_return_probes,
        .pool = owner->pool,
        .name = owner->name,
        .address = owner->address,
        .end_address = owner->end_address,
    };
    struct instruction last;

    if (placement->found->sites.count >= MOST_SITES || flow_splits_instruction(flow, address) ||
        !code_decode(&placement->code, address, &last) || last.refused ||
        !module_offset_of(placement->code.module, address, &exit.offset))
        return false;
    vec_each (site, &placement->found->sites) {
        if (site->offset != exit.offset)
            continue;
        if (site->role != SITE_EXIT && end == END_RETURN && site->end == END_AT_EXITS)
            site->end = END_RETURN;
        return site->end == end;
    }
    vec_push(&placement->found->sites, exit);
    return true;
}

bool placement_add_exits(struct placement *placement, size_t index)
{
    const struct site owner = placement->found->sites.items[index];
    CLEANUP(flow_deinit)
    struct flow flow = {.callee_levels = placement->no_return_probes ? CALLEE_LEVELS : 0};
    struct exit_search search = {.placement = placement, .role = owner.role};
    bool added = true;

    flow_walk(&flow, &placement->code, owner.address, seek_exits, &search);
    if (search.through_pointer && !follow_pointers(&flow, &search))
        search.lost |= placement->no_return_probes;
    vec_each (address, &flow.returns)
        added &= add_exit(placement, index, &flow, *address, false);
    vec_each (address, &search.quiet_jumps)
        added &= add_exit(placement, index, &flow, *address, true);
    vec_deinit(&search.quiet_jumps);
    /* tcmalloc's only such jump is to its handler for a lack of memory, which was just walked. */
    return added && !flow.unsure && !search.lost && !(search.through_pointer && owner.pool);
}

struct forward_search {
    struct placement *placement;
    const struct site *site;
    bool forwards, escapes;
};

static bool is_probed_like(const struct forward_search *search, const struct destination *to)
{
    const struct site *site = to->variable ? NULL : site_of(search->placement, to->address);
    const struct entry_point *entry = imported_entry(to);
    enum site_role role = site ? site->role : entry ? entry->role : SITE_EXIT;

    if (role == SITE_ALLOC_INDIRECT && search->site->role == SITE_ALLOC)
        return true;
    return role == search->site->role && to->address != search->site->address;
}

static enum flow_choice seek_forwarding(const struct instruction *from,
                                        const struct destination *to, void *context)
{
    struct forward_search *search = context;

    if (is_probed_like(search, to)) {
        search->forwards = true;
        return FLOW_END;
    }
    if (from->operation == OP_CALL)
        return FLOW_PASS;
    search->escapes |= !to->address || to->variable;
    return FLOW_ENTER;
}

static bool only_jumps(struct forward_search *search)
{
    const struct site *site = search->site;
    struct code *code = &search->placement->code;
    struct instruction first;

    if (!code_decode_entry(code, site->address, &first) || first.operation != OP_JUMP)
        return false;
    struct destination to = plt_resolve(code, &first);

    return is_probed_like(search, &to);
}

bool placement_forwards(struct placement *placement, const struct site *site, bool by_call)
{
    struct forward_search search = {.placement = placement, .site = site};
    CLEANUP(flow_deinit) struct flow flow = {0};

    if (!by_call)
        return only_jumps(&search);
    flow_walk(&flow, &placement->code, site->address, seek_forwarding, &search);
    return search.forwards && !search.escapes && !flow.unsure && !flow.returns.count;
}

struct source_search {
    struct placement *placement;
    bool borrows;
};

static enum flow_choice seek_source(const struct instruction *from, const struct destination *to,
                                    void *context)
{
    struct source_search *search = context;
    const struct site *site = site_of(search->placement, to->address);
    const struct entry_point *entry = imported_entry(to);

    (void)from;
    if (site ? is_mapping(site->role) : entry && is_mapping(entry->role))
        return FLOW_PASS;
    /* A function of another module that has "alloc" in its name may well wrap malloc. */
    search->borrows |= site || to->variable || (entry && !to->address) ||
                       (!to->address && to->name && strcasestr(to->name, "alloc") &&
                        !strstr(to->name, "bad_alloc") && !strstr(to->name, "__cxa_"));
    return search->borrows ? FLOW_END : FLOW_ENTER;
}

bool placement_is_self_made(struct placement *placement, uint64_t address)
{
    struct source_search search = {.placement = placement};
    CLEANUP(flow_deinit) struct flow flow = {0};

    flow_walk(&flow, &placement->code, address, seek_source, &search);
    return !search.borrows && !flow.unsure;
}
