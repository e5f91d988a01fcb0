#include "preload/library/redirect.h"

#include <sys/auxv.h>

#include "preload/library/hooks.h"
#include "preload/library/next.h"

/* Arrays and not pointers, which would need relocations. */
#define ROW(name, ...) #name,
static const char entry_names[][64] = {HEAP_ENTRY_POINTS(ROW)};
#undef ROW

#define ROW(name) ENTRY_##name,
static const enum entry exported_entries[] = {EXPORTED_ENTRY_POINTS(ROW)};
#undef ROW

struct redirection {
    uintptr_t real, wrapper;
};

/* Changed only under the loader's lock. */
static struct redirection redirections[EXPORTED_COUNT + SPARE_HOOKS];
static size_t redirection_count, spares_used;
static uintptr_t lowest_real = UINTPTR_MAX, highest_real;

/* 0 if the function has no hook. */
static uintptr_t wrapper_of(uintptr_t real)
{
    for (size_t i = 0; lowest_real <= real && real <= highest_real && i < redirection_count; i++)
        if (redirections[i].real == real)
            return redirections[i].wrapper;
    return 0;
}

static bool is_wrapper(uintptr_t function)
{
    for (size_t i = 0; i < redirection_count; i++)
        if (redirections[i].wrapper == function)
            return true;
    return false;
}

static void add_redirection(uintptr_t real, uintptr_t wrapper)
{
    redirections[redirection_count++] = (struct redirection){real, wrapper};
    lowest_real = real < lowest_real ? real : lowest_real;
    highest_real = real > highest_real ? real : highest_real;
}

/* Where we know the source. musl's calloc calls malloc, and so do other allocators' functions. */
static bool is_leaf(const struct loaded_module *module, enum entry entry)
{
    if (entry != ENTRY_malloc && entry != ENTRY_calloc && entry != ENTRY_realloc &&
        entry != ENTRY_mallocx && entry != ENTRY_rallocx)
        return false;
    if (module_is_libc(module))
        return entry != ENTRY_calloc || module_function(module, "gnu_get_libc_version");
    return module_function(module, "mallctl");
}

static struct hook make_hook(const struct loaded_module *module, enum entry entry, uintptr_t real)
{
    return (struct hook){(entry_function *)real, is_leaf(module, entry), entry_shapes[entry]};
}

void adopt_exported_hooks(const struct loaded_module *module)
{
    for (size_t i = 0; i < EXPORTED_COUNT; i++) {
        const char *name = entry_names[exported_entries[i]];
        const ElfW(Sym) *symbol = exported_hooks[i].real ? NULL : module_function(module, name);

        if (symbol) {
            uintptr_t real = function_address(module, symbol);

            exported_hooks[i] = make_hook(module, exported_entries[i], real);
            add_redirection(real, our_function(name));
        }
    }
}

/* Writing to a module's read-only memory. */

struct opening {
    uintptr_t start, size;
    int protection; /* to restore */
};

static int protection_of(const ElfW(Phdr) * segment)
{
    return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static bool open_memory(struct opening *opening, const struct loaded_module *module,
                        const void *memory, size_t size)
{
    uintptr_t page = getauxval(AT_PAGESZ), start = (uintptr_t)memory & -page;
    const ElfW(Phdr) *segment = module_segment(module, PT_LOAD, (uintptr_t)memory);
    const ElfW(Phdr) *relro = module_segment(module, PT_GNU_RELRO, (uintptr_t)memory);

    if (!segment)
        return false;
    *opening = (struct opening){start, (uintptr_t)memory + size - start, protection_of(segment)};
    /* The loader protects only its whole pages. */
    if (relro && start + page <= module->bias + relro->p_vaddr + relro->p_memsz)
        opening->protection = PROT_READ;
    return opening->protection & PROT_WRITE ||
           !raw_syscall(SYS_mprotect, start, opening->size, opening->protection | PROT_WRITE);
}

static void close_memory(const struct opening *opening)
{
    if (!(opening->protection & PROT_WRITE))
        raw_syscall(SYS_mprotect, opening->start, opening->size, opening->protection);
}

/* The loader adds the bias, and the sum wraps. */
static void lead_to(const struct loaded_module *module, ElfW(Sym) * symbol, uintptr_t wrapper)
{
    __atomic_store_n(&symbol->st_value, wrapper - module->bias, __ATOMIC_RELEASE);
}

static bool is_plain_function(const ElfW(Sym) * symbol)
{
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

/* Allocators. */

/* Any library may have a tc_new of its own, so it takes a pair. Gives the first, or NULL. */
static const ElfW(Sym) * find_allocator(const struct loaded_module *module)
{
    static const enum entry pairs[][2] = {
        {ENTRY_malloc, ENTRY_free},
        {ENTRY_mallocx, ENTRY_dallocx},
        {ENTRY_tc_malloc, ENTRY_tc_free},
        {ENTRY_mi_malloc, ENTRY_mi_free},
        {ENTRY_scalable_malloc, ENTRY_scalable_free},
    };

    for (size_t i = 0; i < sizeof(pairs) / sizeof(*pairs); i++) {
        const ElfW(Sym) *symbol = module_function(module, entry_names[pairs[i][0]]);

        if (symbol && module_function(module, entry_names[pairs[i][1]]))
            return symbol;
    }
    return NULL;
}

static bool has_same_meaning(struct shape a, struct shape b)
{
    return a.role == b.role && a.size == b.size && a.count == b.count && a.pointer == b.pointer;
}

static bool add_hook(const struct loaded_module *module, enum entry entry, uintptr_t real)
{
    for (size_t i = 0; i < spares_used; i++) {
        struct hook *hook = &spare_hooks[i];

        /* An alias; or its module was unloaded, and this one is in its place. */
        if ((uintptr_t)hook->real == real && has_same_meaning(hook->shape, entry_shapes[entry]))
            hook->shape.throws |= entry_shapes[entry].throws;
        else if ((uintptr_t)hook->real == real)
            *hook = make_hook(module, entry, real);
    }
    if (wrapper_of(real))
        return true;
    if (spares_used == SPARE_HOOKS)
        return false;
    spare_hooks[spares_used] = make_hook(module, entry, real);
    add_redirection(real, (uintptr_t)spare_wrapper(spares_used++));
    return true;
}

static bool is_among(uintptr_t address, const uintptr_t *addresses, size_t count)
{
    while (count && addresses[count - 1] != address)
        count--;
    return count;
}

bool redirect_allocator(const struct loaded_module *module)
{
    const ElfW(Sym) *landmark = find_allocator(module);
    struct opening opening;

    if (!landmark || is_wrapper(module->bias + landmark->st_value))
        return landmark;

    bool overrides = module_function(module, entry_names[ENTRY_mi_malloc]);
    /* Other hooks at its addresses are those of a module that was there before. */
    uintptr_t hooked[ENTRY_COUNT];

    for (enum entry entry = 0; entry < ENTRY_COUNT; entry++) {
        const ElfW(Sym) *symbol = overrides || entry_shapes[entry].family != FAMILY_OVERRIDE
                                      ? module_function(module, entry_names[entry])
                                      : NULL;

        /* An indirect function cannot be resolved before its module has been relocated. */
        if (symbol && !(is_plain_function(symbol) &&
                        add_hook(module, entry, module->bias + symbol->st_value)))
            return false;
        hooked[entry] = symbol ? module->bias + symbol->st_value : 0;
    }

    size_t count = module_symbol_count(module);

    if (!open_memory(&opening, module, module->symbols, count * sizeof(ElfW(Sym))))
        return false;
    /* By address, for the sake of aliases such as __libc_malloc. */
    for (ElfW(Sym) *symbol = module->symbols; symbol < module->symbols + count; symbol++) {
        uintptr_t real = module->bias + symbol->st_value, wrapper = wrapper_of(real);

        if (wrapper && is_plain_function(symbol) && is_among(real, hooked, ENTRY_COUNT))
            lead_to(module, symbol, wrapper);
    }
    close_memory(&opening);
    return true;
}

static void redirect_wrapped(const struct loaded_module *module, const char *name, void *real)
{
    ElfW(Sym) *symbol = module_function(module, name);
    struct opening opening;

    /* A later definition must stay, since `real` may call it. */
    if (symbol && is_plain_function(symbol) && module->bias + symbol->st_value == (uintptr_t)real &&
        open_memory(&opening, module, symbol, sizeof(*symbol))) {
        lead_to(module, symbol, our_function(name));
        close_memory(&opening);
    }
}

void redirect_wrapped_functions(const struct loaded_module *module)
{
#define ROW(name) redirect_wrapped(module, #name, next.name);
    WRAPPED_FUNCTIONS(ROW)
#undef ROW
}

static void mend(const struct loaded_module *module, struct relocations relocations)
{
    for (const ElfW(Rela) *entry = relocations.first; entry < relocations.end; entry++) {
        uint32_t type = ELF64_R_TYPE(entry->r_info);
        uintptr_t *slot = (uintptr_t *)(module->bias + entry->r_offset), wrapper;
        struct opening opening;

        if ((type == ARCH_RELOCATION_PLT || type == ARCH_RELOCATION_GOT ||
             type == ARCH_RELOCATION_ABSOLUTE) &&
            (wrapper = wrapper_of(*slot)) && open_memory(&opening, module, slot, sizeof(*slot))) {
            *slot = wrapper;
            close_memory(&opening);
        }
    }
}

void mend_bindings(const struct loaded_module *module)
{
    mend(module, module->data_relocations);
    mend(module, module->plt_relocations);
}
