#include "unwind/rules.h"

#include <sys/param.h>

#include "elf/eh_frame.h"
#include "unwind/x86_64.h"

enum {
    MAX_ROWS = 1 << 24,
    /* A gap this small is padding. Only a stack's made-up first frame returns to its end. */
    MAX_PADDING = 15,
};

static void add_row(struct rules *rules, uint32_t address, uint64_t rule)
{
    if (rules->rows.count && vec_last(&rules->rows)->address == address)
        rules->rows.count--;
    if (!rules->rows.count || vec_last(&rules->rows)->rule != rule)
        vec_push(&rules->rows, (struct rule_row){address, rule});
}

static struct cfa_state initial_state(const struct eh_common *common)
{
    struct cfa_machine machine = {.data_factor = common->data_factor, .state.kind = RULE_OTHER};
    struct cursor code = common->code;

    cfa_run(&machine, &code);
    return machine.state;
}

static void add_rows(struct rules *rules, struct eh_function *function,
                     const struct eh_common *common, const struct cfa_state *initial)
{
    struct cfa_machine machine;

    /* Field by field, since clearing all of it for each function would show in the time. */
    machine.code_factor = common->code_factor;
    machine.data_factor = common->data_factor;
    machine.signal_frame = common->signal_frame;
    machine.state = machine.initial = *initial;
    machine.remembered_count = 0;
    for (uint64_t address = function->start; rules->rows.count < MAX_ROWS - 1;) {
        uint64_t distance = cfa_run(&machine, &function->code);

        add_row(rules, address - rules->base, cfa_rule(&machine));
        if (distance >= function->end - address)
            break;
        address += distance;
    }
}

static void add_functions(struct rules *rules, struct eh_frame *frame, enum rule_kind between)
{
    AUTO_FREE struct cfa_state *initial = xcalloc(frame->commons.count, sizeof(*initial));
    uint64_t covered = 0;

    for (size_t i = 0; i < frame->commons.count; i++)
        initial[i] = initial_state(&frame->commons.items[i]);
    vec_each (function, &frame->functions) {
        uint64_t start = function->start - rules->base, end = function->end - rules->base;

        if (start < covered || start >= end || end >= UINT32_MAX ||
            rules->rows.count >= MAX_ROWS - 4)
            continue;
        if (start > covered)
            add_row(rules, covered, between);
        if (start > covered && start - covered <= MAX_PADDING)
            add_row(rules, start - 1, RULE_ROOT);
        add_rows(rules, function, &frame->commons.items[function->common],
                 &initial[function->common]);
        covered = end;
    }
    if (covered || between != RULE_NONE)
        add_row(rules, covered, between);
}

/*
 * glibc's clone() ends its CFI just before the system call, and goes on with the child's root. The
 * parent is still where it was, and it is the one whose stack we want.
 */
static void cover_clone(struct rules *rules, const struct module *module)
{
    for (size_t i = 1; i + 2 < rules->rows.count; i++) {
        struct rule_row *row = &rules->rows.items[i];
        char code[sizeof(SYSTEM_CALL_CODE)] = "";

        if (row->rule != RULE_NONE || row[1].rule != RULE_ROOT ||
            row[2].address - row[1].address == 1)
            continue;
        module_read(module, rules->base + row->address, code, sizeof(code) - 1);
        if (strcmp(code, SYSTEM_CALL_CODE) == 0)
            row->rule = row[-1].rule;
    }
}

void rules_read(struct rules *rules, const struct module *module)
{
    struct eh_frame frame;

    *rules = (struct rules){.base = UINT64_MAX};
    vec_each (segment, &module->segments)
        if (segment->p_type == PT_LOAD)
            rules->base = MIN(rules->base, segment->p_vaddr);
    if (!module_is_native(module))
        return;
    eh_frame_read(&frame, module);
    /* Go's own functions have no .eh_frame, and always keep a frame pointer. */
    add_functions(rules, &frame, module_is_go(module) ? RULE_GO : RULE_NONE);
    cover_clone(rules, module);
    eh_frame_deinit(&frame);
}

void rules_deinit(struct rules *rules)
{
    vec_deinit(&rules->rows);
}

uint64_t rules_find(const struct rules *rules, uint64_t address)
{
    size_t low = 0, high = rules->rows.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (rules->rows.items[middle].address <= address - rules->base)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? rules->rows.items[low - 1].rule : RULE_NONE;
}
