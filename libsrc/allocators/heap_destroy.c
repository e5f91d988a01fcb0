#include "allocators/heap_destroy.h"

#include "arch/arch.h"
#include "arch/instruction.h"
#include "elf/dynamic.h"
#include "symbols/demangle.h"
#include "symbols/image.h"

enum {
    CHUNK = 64 << 10,
    OVERLAP = 16, /* so that each instruction is whole in some chunk */
    MOST_CODE = 1 << 30,
    MOST_OWN_CALLS = 64,
};

struct use_search {
    struct image *image;
    uint64_t function;
    long code_left; /* bytes, over all segments */
    int own_calls;  /* by mimalloc itself, which destroys all heaps at exit if it is told to */
};

static void note_function(const struct function_symbol *symbol, void *context)
{
    if (strcmp(symbol->name, "mi_heap_destroy") == 0)
        *(uint64_t *)context = symbol->address;
}

/* Nameless code does not count, since in a stripped libmimalloc it is mimalloc's. */
static bool is_in_a_user(struct use_search *search, uint64_t address)
{
    const struct symbol *symbol = image_symbol_at(search->image, address);
    AUTO_FREE char *name = symbol ? demangle_function(symbol->name) : NULL;

    return name && strncmp(name + (*name == '_'), "mi_", 3) != 0;
}

static bool segment_uses(struct use_search *search, const GElf_Phdr *segment)
{
    AUTO_FREE uint8_t *chunk = xcalloc(CHUNK + OVERLAP, 1);

    for (uint64_t done = 0; done < segment->p_filesz && search->code_left > 0; done += CHUNK) {
        uint64_t start = segment->p_vaddr + done;
        size_t size = module_read(search->image->module, start, chunk, CHUNK + OVERLAP);

        search->code_left -= CHUNK;
        if (!size)
            break;
        for (size_t at = 0; at < size; at += INSTRUCTION_ALIGNMENT) {
            at += bytes_find_reference(chunk + at, size - at, start + at, search->function);
            if (at < size && is_in_a_user(search, start + at))
                return true;
            if (at < size && ++search->own_calls > MOST_OWN_CALLS)
                return false;
        }
    }
    return false;
}

/* As for a call through the GOT, which is how Rust makes them. */
static bool is_in_a_slot(const struct module *module, uint64_t function)
{
    struct dynamic dynamic;
    GElf_Rela entry;

    dynamic_read(&dynamic, module);
    for (int i = 0; gelf_getrela(dynamic.relocations[0], i, &entry); i++)
        if (GELF_R_TYPE(entry.r_info) == ARCH_RELOCATION_RELATIVE &&
            (uint64_t)entry.r_addend == function)
            return true;
    return false;
}

bool module_destroys_heaps(struct symbolizer *symbolizer, struct module *module)
{
    struct use_search search = {.image = symbolizer_image(symbolizer, module),
                                .code_left = MOST_CODE};
    /* If the debug file was needed to find mimalloc, it has been read by now. */
    enum symbol_reach reach = search.image->read_stripped ? SYMBOLS_DEBUG : SYMBOLS_OWN;

    symbolizer_each_function(symbolizer, module, reach, note_function, &search.function);
    if (!search.function || !module_is_native(module))
        return false;
    vec_each (segment, &module->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment_uses(&search, segment))
            return true;
    return is_in_a_slot(module, search.function);
}
