#include "unwind/inferred.h"

#include <sys/param.h>

#include "disasm/plt.h"
#include "symbols/symbol_table.h"
#include "unwind/function_walk.h"

enum {
    DECODING_BUDGET = 1500000,
    /* In instructions decoded: see is_paying(). */
    TRIAL = 8192,
    DECODINGS_PER_RULE = 8,
    FUNCTION_ALIGNMENT = 16, /* at least, as a rule; so a smaller gap is padding */
    LARGEST_PADDING = 64,
    MOST_CODE_SECTIONS = 256,
    /*
     * Reading symbols and relocations takes time in proportion to the file. It is not worth that
     * for a smaller share of it than this, such as the few start-up functions that every file has.
     */
    SMALLEST_SHARE = 2048,
};

/* Each of them is code that has no rule. */
typedef VEC(struct extent) gap_list;

static bool is_padding(const struct module *module, uint64_t start, uint64_t size)
{
    uint8_t bytes[LARGEST_PADDING];

    return size < FUNCTION_ALIGNMENT ||
           (size <= sizeof(bytes) &&
            bytes_are_padding(bytes, module_read(module, start, bytes, size)));
}

/* A PLT makes no calls. Segments may hold data too, so they serve only if there are no sections. */
static void find_code(gap_list *code, const struct module *module)
{
    size_t names = 0;
    GElf_Shdr header;

    elf_getshdrstrndx(module->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
            !strstr(elf_strptr(module->elf, names, header.sh_name) ?: "", "plt"))
            vec_push(code, {.start = header.sh_addr, .end = header.sh_addr + header.sh_size});
    if (code->count && code->count <= MOST_CODE_SECTIONS)
        return;
    code->count = 0;
    vec_each (segment, &module->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            vec_push(code,
                     {.start = segment->p_vaddr, .end = segment->p_vaddr + segment->p_filesz});
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Returns their total size. They come sorted, and do not overlap. */
static uint64_t find_gaps(gap_list *gaps, const struct rules *rules, const struct module *module)
{
    AUTO_VEC gap_list code = {0};
    const struct rule_row *row = rules->rows.items, *last = vec_last(&rules->rows);
    uint64_t total = 0, at = rules->base;

    find_code(&code, module);
    vec_sort(&code, by_start);
    vec_each (part, &code) {
        uint64_t end = MIN(part->end, rules->base + UINT32_MAX - LONGEST_INSTRUCTION);

        for (at = MAX(at, part->start); at < end;) {
            while (row < last && row[1].address <= at - rules->base)
                row++;
            uint64_t stop = row < last ? MIN(end, rules->base + row[1].address) : end;

            if (row->rule == RULE_NONE && !is_padding(module, at, stop - at)) {
                vec_push(gaps, {.start = at, .end = stop});
                total += stop - at;
            }
            at = stop;
        }
    }
    return total;
}

/* Rises with the rules that are found, and falls with the work. */
static int64_t yield(const struct function_walks *walks)
{
    return walks->code.budget + DECODINGS_PER_RULE * walks->with_rule;
}

/*
 * Tables of data, and code with a calling convention of its own, as V8's, take time and give
 * nothing. `before` is the yield when this part of the work began.
 */
static bool is_paying(const struct function_walks *walks, int64_t before)
{
    return walks->code.budget && yield(walks) + TRIAL >= MIN(before, DECODING_BUDGET);
}

/* A local symbol may name a .cold part or a label, which no call enters. */
static void walk_symbols(struct function_walks *walks)
{
    CLEANUP(symbol_table_deinit) struct symbol_table table = {0};

    symbol_table_add_elf(&table, walks->code.module);
    vec_each (symbol, &table.symbols) {
        *map_insert(&walks->starts, symbol->address, NULL) = symbol->size;
        if (symbol->global && plt_never_returns(symbol->name))
            map_insert(&walks->never_return, symbol->address, NULL);
    }
    vec_each (symbol, &table.symbols)
        if (symbol->global && is_paying(walks, DECODING_BUDGET) &&
            rules_find(walks->known, symbol->address) == RULE_NONE)
            function_walk(walks, symbol->address);
    vec_each (symbol, &table.symbols)
        if (is_paying(walks, DECODING_BUDGET) &&
            rules_find(walks->known, symbol->address) == RULE_NONE)
            function_walk_guess(walks, symbol->address);
}

/* Free Pascal aligns its functions with zeros, which decode as instructions of two bytes. */
static bool is_zero_padding(const struct module *module, uint64_t at)
{
    static const uint8_t zeros[FUNCTION_ALIGNMENT];
    uint8_t bytes[FUNCTION_ALIGNMENT];
    size_t size = -at % FUNCTION_ALIGNMENT;

    return size && module_read(module, at, bytes, size) == size && !memcmp(bytes, zeros, size);
}

/*
 * Finds the functions that have no symbol and are called only through pointers. One may begin
 * wherever the instruction before, padding aside, need not lead on.
 */
static void sweep_gap(struct function_walks *walks, const struct extent *gap)
{
    int64_t before = yield(walks);
    bool may_begin = true;

    for (uint64_t at = gap->start; at < gap->end && is_paying(walks, before);) {
        const uint64_t *index = map_find(&walks->found_at, at);
        struct instruction now;

        if (index) {
            at = walks->found.items[*index].end;
            may_begin = true;
        } else if ((may_begin && is_zero_padding(walks->code.module, at)) ||
                   !code_decode(&walks->code, at, &now)) {
            at = (at | (FUNCTION_ALIGNMENT - 1)) + 1;
            may_begin = true;
        } else {
            if (may_begin && now.operation != OP_TRAP && now.operation != OP_NOP)
                function_walk_guess(walks, at);
            may_begin = now.operation >= OP_JUMP || (may_begin && now.operation == OP_NOP);
            at = now.next;
        }
    }
}

static void append_row(struct rules *rules, uint32_t address, uint64_t rule)
{
    if (rules->rows.count && vec_last(&rules->rows)->address == address)
        rules->rows.count--;
    if (!rules->rows.count || vec_last(&rules->rows)->rule != rule)
        vec_push(&rules->rows, {address, rule});
}

/* Of two instructions that overlap, one is decoded from the wrong place. */
static void drop_overlaps(struct function_walks *walks)
{
    vec_sort(&walks->found, by_start);
    vec_each (it, &walks->found)
        for (struct inferred_rule *next = it + 1;
             next <= vec_last(&walks->found) && next->start < it->end; next++)
            if (next->rule != it->rule || next->end != it->end)
                it->rule = next->rule = RULE_NONE;
}

static void merge(struct rules *rules, const struct inferred_rule *it, size_t count)
{
    const struct inferred_rule *const last = it + count;
    const struct rule_row *copied = rules->rows.items;
    struct rules merged = {.base = rules->base};

    vec_each (row, &rules->rows) {
        uint64_t at = rules->base + row->address;
        uint64_t end = rules->base + (row < vec_last(&rules->rows) ? row[1].address : UINT32_MAX);

        if (row < vec_last(&rules->rows) && (it == last || it->start >= end))
            continue;
        /* In runs, since a large library has a million rows and a few dozen to add. */
        vec_append(&merged.rows, copied, row + 1 - copied);
        copied = row + 1;
        for (; it < last && it->start < end; it++) {
            if (row->rule != RULE_NONE || it->rule == RULE_NONE || it->start < at)
                continue;
            at = MIN(it->end, end);
            append_row(&merged, it->start - rules->base, it->rule);
            if (at < end)
                append_row(&merged, at - rules->base, RULE_NONE);
        }
    }
    rules_deinit(rules);
    *rules = merged;
}

void inferred_fill_gaps(struct rules *rules, const struct module *module)
{
    CLEANUP(function_walks_deinit) struct function_walks walks = {.known = rules};
    AUTO_VEC gap_list gaps = {0};
    uint64_t size = rules->rows.count ? find_gaps(&gaps, rules, module) : 0;

    if (!size || !code_init(&walks.code, module, DECODING_BUDGET))
        return;
    if (size >= module->size / SMALLEST_SHARE) {
        walks.reads_imports = true;
        walk_symbols(&walks);
        if (module->header.e_entry)
            function_walk_guess(&walks, module->header.e_entry);
    }
    vec_each (gap, &gaps) {
        sweep_gap(&walks, gap);
        while (walks.later.count)
            function_walk(&walks, walks.later.items[--walks.later.count]);
    }
    drop_overlaps(&walks);
    if (walks.found.count)
        merge(rules, walks.found.items, walks.found.count);
}
