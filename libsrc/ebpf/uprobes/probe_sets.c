#include "ebpf/uprobes/probe_sets.h"

#include "ebpf/prog/shared.h"

static const uint8_t roles[] = {
    [SITE_ALLOC] = PROBE_ALLOC,
    [SITE_ALLOC_INDIRECT] = PROBE_ALLOC_INDIRECT,
    [SITE_ALLOC_STRING] = PROBE_ALLOC_STRING,
    [SITE_RESIZE] = PROBE_RESIZE,
    [SITE_RESIZE_OR_FREE] = PROBE_RESIZE_OR_FREE,
    [SITE_RESIZE_IN_PLACE] = PROBE_RESIZE_IN_PLACE,
    [SITE_FREE] = PROBE_FREE,

    [SITE_EXIT] = PROBE_EXIT,
};

static void add_site(struct probe_set *set, const struct site *site)
{
    union cookie entry = {.role = roles[site->role],
                          .size = site->size,
                          .count = site->count,
                          .pointer = site->pointer,
                          .ends_at_exits = site->end == END_AT_EXITS,
                          .pool = site->pool,
                          .wrapped = site->wrapped};
    union cookie end = {.bits = 0};

    end.role = PROBE_RETURN;
    if (site->end == END_RETURN)
        vec_push(&set->probes, (struct probe){site->offset, end.bits, true});
    if (site->role != SITE_EXIT || site->end != END_RETURN)
        vec_push(&set->probes, (struct probe){site->offset, entry.bits, false});
}

struct search {
    struct probe_set *set;
    const struct module *module;
    union cookie cookie;
};

static void add_function(const struct function_symbol *symbol, void *context)
{
    struct search *search = context;
    struct probe probe = {.cookie = search->cookie.bits};

    if (!module_offset_of(search->module, symbol->address, &probe.offset))
        return;
    vec_each (other, &search->set->probes)
        if (other->offset == probe.offset && other->cookie == probe.cookie)
            return;
    vec_push(&search->set->probes, probe);
}

struct probe_set *probe_set_create(struct binary_cache *binaries, struct binary *binary,
                                   int purpose, const char *function)
{
    struct probe_set *set = xcalloc(1, sizeof(*set));
    struct search search = {set, binary->module, {.bits = 0}};

    set->id = binary->id * PURPOSES + purpose;
    set->file_fd = binary->module->fd;
    if (function) {
        search.cookie.role = PROBE_TRIGGER;
        search.cookie.trigger = purpose;
    } else {
        vec_each (site, &binary_sites(binaries, binary)->sites)
            if (site->role < SITE_MMAP || site->role > SITE_MREMAP)
                add_site(set, site);
    }
    /* The loader calls this for debuggers, around each change to the list of libraries. */
    if (purpose == PURPOSE_ALWAYS && !binaries->options->kernel_kinds && binary_is_loader(binary)) {
        function = "_dl_debug_state";
        search.cookie.role = PROBE_LOADER;
    }
    /* The vdso that we have is a copy, where a probe would never be hit. */
    if (function && binary->path[0] == '/')
        symbolizer_find_function(binaries->symbolizer, binary->module, function, add_function,
                                 &search);
    return set;
}

void probe_set_destroy(struct probe_set *set)
{
    vec_deinit(&set->probes);
    free(set);
}

bool probe_set_has_allocator(const struct probe_set *set)
{
    vec_each (probe, &set->probes) {
        union cookie cookie = {probe->cookie};

        if (cookie.role < PROBE_RETURN)
            return true;
    }
    return false;
}
