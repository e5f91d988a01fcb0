/* Where to put probes in a module, and what a hit there means. Needs no privileges. */
#pragma once

#include "allocators/roles.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "symbols/symbolizer.h"

enum site_end {
    END_NONE,     /* the entry tells all */
    END_RETURN,   /* add a return probe at the same offset */
    END_AT_EXITS, /* the call ends at a SITE_EXIT with the entry's stack pointer */
};

struct site {
    uint64_t offset; /* into the file; arguments and stack are there as at the entry */
    enum site_role role;
    enum site_end end;
    /* Which argument, from 1 to 6, or 0 if there is none. The size is `size` times `count`. */
    uint8_t size, count, pointer;
    bool pool;                     /* from --allocator: its blocks may lie inside the heap's */
    bool wrapped;                  /* the preloaded library can see the calls of this function */
    const char *name;              /* the function; lives as long as the symbolizer */
    uint64_t address, end_address; /* of the function, as the ELF file numbers it */
};

/* A parsed --allocator. */
struct custom_allocator {
    char name[1024];
    enum site_role role;
    uint8_t size, count, pointer;
};

int custom_allocator_parse(const char *text, struct custom_allocator *parsed, struct error *err);

struct site_request {
    bool standard;      /* the known allocators; false if -O names another module */
    const char *prefix; /* --symbols-prefix, or NULL to try the usual ones */
    const struct custom_allocator *customs;
    size_t custom_count;
    bool no_return_probes; /* no site gets END_RETURN */
};

struct module_sites {
    VEC(struct site) sites;  /* no two at one offset */
    struct map entry_points; /* the addresses of the allocators' functions, with a site or not */
    const char *allocator;   /* "glibc", "jemalloc" and so on; NULL if it has no known heap */
    bool is_our_library;     /* the preloaded one, whose wrappers are no allocator */
    bool is_go;
    uint64_t customs_found; /* a bit for each of the request's */
    VEC(char *) problems;   /* what could not be probed safely, as lines for the user */
    char *uncounted;        /* a line about calls that neither source can count, or NULL */
};

/* Quick for a module that has no allocator, however large. */
void sites_find(struct symbolizer *symbolizer, struct module *module,
                const struct site_request *request, struct module_sites *found);
void module_sites_deinit(struct module_sites *found);
