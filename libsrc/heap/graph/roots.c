#include "heap/graph/roots.h"

#include "heap/sorted.h"
#include "symbols/demangle.h"

/* A root's key is the address of something of ours that stands for it, and no two are alike. */
static uint32_t find_root(struct root_finder *finder, const void *key, struct root **added_root)
{
    bool added;
    uint64_t *index = map_insert(&finder->by_key, (uintptr_t)key, &added);

    if (added)
        *index = finder->graph->roots.count;
    *added_root = added ? vec_grow(&finder->graph->roots, 1) : NULL;
    return *index;
}

/* Takes the name. */
static void describe(struct root_finder *finder, struct root *root, enum holder_role role,
                     char *name)
{
    root->role = role;
    root->name = profile_intern(finder->graph->scan->profile, name);
    free(name);
}

void root_finder_deinit(struct root_finder *finder)
{
    map_deinit(&finder->by_key);
    vec_deinit(&finder->thread_blocks);
}

uint32_t root_named(struct root_finder *finder, const char *name)
{
    struct root *added;
    uint32_t index = find_root(finder, name, &added);

    if (added)
        describe(finder, added, HOLDER_OTHER, xstrdup(name));
    return index;
}

static uint32_t thread_root(struct root_finder *finder, uint32_t thread, bool is_storage)
{
    const struct scan *scan = finder->graph->scan;
    const struct thread_state *state = &scan->dump.threads.items[thread];
    struct root *added;
    uint32_t index = find_root(finder, is_storage ? &state->thread_pointer : &state->pc, &added);

    if (added)
        describe(finder, added, HOLDER_THREAD,
                 xasprintf("[%s of thread %d, %s]", is_storage ? "TLS" : "stack", state->tid,
                           profile_text(scan->profile, scan->thread_names.items[thread])));
    return index;
}

uint32_t root_of_thread(struct root_finder *finder, uint32_t thread)
{
    return thread == NO_OWNER ? root_named(finder, "[other stacks]")
                              : thread_root(finder, thread, false);
}

static char *variable_name(const char *symbol)
{
    AUTO_FREE char *unversioned = xasprintf("%.*s", (int)strcspn(symbol, "@"), symbol);
    char *name = demangle_symbol(unversioned);

    /* Compilers number a function's static variables: "buffer.3". */
    if (!symbol_is_mangled(unversioned)) {
        char *dot = strrchr(name, '.');

        if (dot && dot > name && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
            *dot = '\0';
    }
    return name;
}

static uint32_t global_root(struct root_finder *finder, const struct loaded_module *module,
                            uint64_t place, uint64_t *offset)
{
    const struct symbol *symbol = module_data_symbol(module, place);
    struct root *added;
    uint32_t index = find_root(finder, symbol ? (const void *)symbol : module, &added);

    if (symbol)
        *offset = place - module->bias - symbol->address;
    if (added && symbol) {
        describe(finder, added, HOLDER_GLOBAL, variable_name(symbol->name));
        added->module = module;
        added->address = symbol->address;
    } else if (added) {
        describe(finder, added, HOLDER_GLOBAL, xasprintf("[globals of %s]", module->file->name));
    }
    return index;
}

static void index_thread_blocks(struct root_finder *finder)
{
    const struct dump *dump = &finder->graph->scan->dump;

    for (size_t i = 0; i < dump->threads.count; i++) {
        struct address_range range =
            thread_block_range(dump->threads.items[i].thread_pointer, dump->tls_size);

        ranges_add(&finder->thread_blocks, range.start, range.end, i);
    }
    ranges_sort(&finder->thread_blocks);
}

uint32_t root_of_place(struct root_finder *finder, uint64_t place, const struct area *area,
                       uint64_t *offset)
{
    const struct scan *scan = finder->graph->scan;
    const struct loaded_module *module = item_holding(&scan->modules, place);

    *offset = 0;
    if (module)
        return global_root(finder, module, place, offset);
    if (!finder->thread_blocks.count)
        index_thread_blocks(finder);
    const struct range *storage = ranges_next(&finder->thread_blocks, place, NULL);

    if (storage)
        return thread_root(finder, storage->value, true);
    if (area && area->kind == AREA_STACK)
        return root_of_thread(finder, area->owner);
    const struct vma *vma = item_holding(&scan->dump.space.vmas, place);

    return root_named(finder, vma && vma->shared             ? "[shared memory]"
                              : vma && vma->kind == VMA_FILE ? "[mapped files]"
                                                             : "[anonymous memory]");
}
