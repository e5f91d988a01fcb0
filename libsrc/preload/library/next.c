#include "preload/library/next.h"

#include <sys/auxv.h>

struct next_functions next;
ptrdiff_t rseq_offset;

static struct loaded_module ours;

bool module_is_libc(const struct loaded_module *module)
{
    return module_function(module, "__libc_start_main") && module_function(module, "getauxval");
}

struct visitor {
    void (*visit)(const struct loaded_module *module, void *context);
    void *context;
};

static int visit_segments(struct dl_phdr_info *info, size_t size, void *context)
{
    const struct visitor *visitor = context;
    struct loaded_module module;

    (void)size;
    if (module_from_segments(&module, info))
        visitor->visit(&module, visitor->context);
    return 0;
}

void each_module(void (*visit)(const struct loaded_module *module, void *context), void *context)
{
    (next.dl_iterate_phdr ?: dl_iterate_phdr)(visit_segments, &(struct visitor){visit, context});
}

static void *find(const struct loaded_module *module, const char *name)
{
    const ElfW(Sym) *symbol = module_function(module, name);

    return symbol ? (void *)function_address(module, symbol) : NULL;
}

/* The link map needs no lock yet, since the program has one thread. */
static void find_in_libc(void)
{
    const struct r_debug *loader = find_loader_state();
    struct loaded_module module;

    for (const struct link_map *link = loader ? loader->r_map : NULL; link; link = link->l_next) {
        if (module_from_link(&module, link) && module_is_libc(&module)) {
#define ROW(name) next.name = find(&module, #name);
            LIBC_FUNCTIONS(ROW)
#undef ROW
            return;
        }
    }
}

static void find_rseq(const struct loaded_module *module)
{
    const ptrdiff_t *offset = module_variable(module, "__rseq_offset");
    const unsigned *size = offset ? module_variable(module, "__rseq_size") : NULL;

    if (size && *size && module->bias == getauxval(AT_BASE))
        rseq_offset = *offset;
}

/* Before glibc 2.34, some of libc's are in libpthread and libdl. */
static void find_after_ours(const struct loaded_module *module, void *context)
{
    (void)context;
    if (module_is_ours(module)) {
        ours = *module;
    } else if (ours.symbols) {
#define ROW(name) next.name = next.name ?: (typeof(next.name))find(module, #name);
        WRAPPED_FUNCTIONS(ROW)
        LIBC_FUNCTIONS(ROW)
#undef ROW
        find_rseq(module);
    }
}

void find_next_functions(void)
{
    find_in_libc();
    each_module(find_after_ours, NULL);
}

uintptr_t our_function(const char *name)
{
    return (uintptr_t)find(&ours, name);
}
