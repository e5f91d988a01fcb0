#include "disasm/machine_code.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    LARGEST_FUNCTION = 1 << 20,
    PAGE_BYTES = 4096,
    DISTANCE_BYTES = 4,   /* at the end of a direct call, which say where it goes */
    FARTHEST_MOVE = 1024, /* in bytes, before the instruction that uses its result */
};

struct page {
    size_t size;
    uint8_t bytes[PAGE_BYTES + LONGEST_INSTRUCTION];
};

bool code_init(struct code *code, const struct module *module, size_t budget)
{
    struct decoder *decoder = module_is_native(module) ? decoder_create() : NULL;

    *code = (struct code){.module = module,
                          .decoder = decoder,
                          .budget = decoder ? budget : 0,
                          .relocations.module = module};
    return decoder;
}

void code_deinit(struct code *code)
{
    map_each (page, &code->pages)
        free((void *)page->value);
    map_deinit(&code->pages);
    relocations_deinit(&code->relocations);
    map_deinit(&code->ifuncs);
    map_deinit(&code->swept);
    map_deinit(&code->boundaries);
    extents_deinit(&code->extents);
    decoder_destroy(code->decoder);
}

static const struct page *load_page(struct code *code, uint64_t number)
{
    uint64_t *cached = map_insert(&code->pages, number, NULL);

    if (!*cached) {
        struct page *page = xcalloc(1, sizeof(*page));
        ssize_t got =
            pread(code->module->fd, page->bytes, sizeof(page->bytes), number * PAGE_BYTES);

        page->size = MAX(got, 0);
        *cached = (uintptr_t)page;
    }
    return (const struct page *)*cached;
}

bool code_decode(struct code *code, uint64_t address, struct instruction *decoded)
{
    const GElf_Phdr *segment = module_segment_at(code->module, address);

    if (!code->budget)
        return false;
    code->budget--;
    if (!segment || !(segment->p_flags & PF_X))
        return false;
    uint64_t into = address - segment->p_vaddr;

    into -= MIN(into, address % INSTRUCTION_ALIGNMENT);
    uint64_t offset = segment->p_offset + into;
    const struct page *page = load_page(code, offset / PAGE_BYTES);
    size_t at = offset % PAGE_BYTES;

    return at < page->size &&
           decoder_decode(code->decoder, page->bytes + at,
                          MIN(page->size - at, segment->p_filesz - into), address, decoded);
}

bool code_decode_entry(struct code *code, uint64_t address, struct instruction *decoded)
{
    return code_decode(code, address, decoded) &&
           (decoded->operation != OP_NOP || code_decode(code, decoded->next, decoded));
}

/* Goes back to the last instruction that changes the register. False unless that is a move. */
static bool find_last_move(struct code *code, uint64_t before, int number, struct instruction *move)
{
    for (uint64_t at = before - 1; before - at <= FARTHEST_MOVE; at--) {
        if (!code_decode(code, at, move))
            continue;
        if (operand_register(&move->target) == number)
            return move->operation == OP_MOVE;
        if ((move->operation == OP_CALL ? ~convention.preserved : move->clobbers) >> number & 1)
            break;
    }
    return false;
}

void code_trace_slot(struct code *code, struct instruction *transfer)
{
    int number = BUILDS_ADDRESSES_IN_STEPS ? operand_register(&transfer->source) : NO_REGISTER;
    struct instruction load, page;

    if (number != NO_REGISTER && find_last_move(code, transfer->address, number, &load) &&
        load.source.in_memory && load.source.base != NO_REGISTER &&
        load.source.index == NO_REGISTER &&
        find_last_move(code, load.address, load.source.base, &page) && !page.source.in_memory &&
        operand_is_fixed(&page.source)) {
        transfer->slot = page.source.offset + load.source.offset;
        transfer->source = load.source;
        transfer->source.base = NO_REGISTER;
        transfer->source.offset = (int64_t)transfer->slot;
    }
}

bool code_decode_call(struct code *code, uint64_t return_address, struct instruction *call)
{
    for (const uint8_t *length = fixed_call_lengths; *length; length++) {
        if (!code_decode(code, return_address - *length, call) || call->operation != OP_CALL ||
            call->next != return_address)
            continue;
        code_trace_slot(code, call);
        if (operand_is_fixed(&call->source))
            return true;
    }
    return false;
}

bool code_calls_directly(struct code *code, uint64_t return_address, uint64_t function)
{
    /* The distance, and as much again for the opcode before it. */
    size_t size = 2 * (size_t)DISTANCE_BYTES;
    uint64_t start = return_address - size, offset;

    if (!module_offset_of(code->module, start, &offset))
        return false;
    const struct page *page = load_page(code, offset / PAGE_BYTES);
    size_t at = offset % PAGE_BYTES;

    return at + size <= page->size &&
           bytes_find_reference(page->bytes + at, size, start, function) == DISTANCE_BYTES;
}

bool code_sweep(struct code *code, const struct extent *extent)
{
    const uint64_t *known = map_find(&code->swept, extent->start);
    struct instruction instruction;
    uint64_t at = extent->start;

    if (known)
        return *known;
    if (extent->end - extent->start <= LARGEST_FUNCTION)
        for (; at < extent->end && code_decode(code, at, &instruction); at = instruction.next)
            map_insert(&code->boundaries, at, NULL);
    *map_insert(&code->swept, extent->start, NULL) = at == extent->end;
    return at == extent->end;
}

bool code_is_boundary(struct code *code, uint64_t address)
{
    const struct extent *extent = extents_find(&code->extents, address);

    return extent && (address == extent->start ||
                      (code_sweep(code, extent) && map_find(&code->boundaries, address)));
}
