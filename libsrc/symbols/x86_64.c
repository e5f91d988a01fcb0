#include "symbols/x86_64.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    LONGEST_INSTRUCTION = 15,
};

struct page {
    size_t size;
    uint8_t bytes[PAGE_BYTES + LONGEST_INSTRUCTION];
};

bool x86_reader_init(struct x86_reader *reader, const struct module *module)
{
    *reader = (struct x86_reader){.module = module};
    if (!module_is_native(module) ||
        cs_open(CS_ARCH_X86, CS_MODE_64, &reader->capstone) != CS_ERR_OK)
        return false;
    cs_option(reader->capstone, CS_OPT_DETAIL, CS_OPT_ON);
    reader->decoded = cs_malloc(reader->capstone);
    return true;
}

void x86_reader_deinit(struct x86_reader *reader)
{
    map_each (page, &reader->pages)
        free((void *)page->value);
    map_deinit(&reader->pages);
    cs_free(reader->decoded, 1);
    cs_close(&reader->capstone);
}

static const struct page *load_page(struct x86_reader *reader, uint64_t number)
{
    uint64_t *cached = map_insert(&reader->pages, number, NULL);

    if (!*cached) {
        struct page *page = xcalloc(1, sizeof(*page));
        ssize_t got =
            pread(reader->module->fd, page->bytes, sizeof(page->bytes), number * PAGE_BYTES);

        page->size = MAX(got, 0);
        *cached = (uintptr_t)page;
    }
    return (const struct page *)*cached;
}

const cs_insn *x86_read(struct x86_reader *reader, uint64_t address)
{
    const GElf_Phdr *segment = module_segment_at(reader->module, address);

    if (!segment || !(segment->p_flags & PF_X))
        return NULL;
    uint64_t into = address - segment->p_vaddr, offset = segment->p_offset + into;
    const struct page *page = load_page(reader, offset / PAGE_BYTES);
    size_t at = offset % PAGE_BYTES;

    if (at >= page->size)
        return NULL;
    const uint8_t *bytes = page->bytes + at;
    size_t size = MIN(page->size - at, segment->p_filesz - into);

    return cs_disasm_iter(reader->capstone, &bytes, &size, &address, reader->decoded)
               ? reader->decoded
               : NULL;
}

int x86_register_number(unsigned name)
{
#define LETTERED(x)                                                                                \
    {                                                                                              \
        X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H           \
    }
#define NAMED(x)                                                                                   \
    {                                                                                              \
        X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L                                    \
    }
#define NUMBERED(n)                                                                                \
    {                                                                                              \
        X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                            \
    }
    static const uint8_t names[X86_REGISTER_COUNT][5] = {
        LETTERED(A),  LETTERED(D),  LETTERED(C),  LETTERED(B),  NAMED(SI),    NAMED(DI),
        NAMED(BP),    NAMED(SP),    NUMBERED(8),  NUMBERED(9),  NUMBERED(10), NUMBERED(11),
        NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
    };
    const uint8_t *found = name && name <= UINT8_MAX ? memchr(names, name, sizeof(names)) : NULL;

    return found ? (int)((found - (const uint8_t *)names) / sizeof(names[0])) : -1;
}
