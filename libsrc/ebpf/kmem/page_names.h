/* The running kernel's names for GFP flags and migrate types, whose values differ by kernel. */
#pragma once

#include "base/vec.h"
#include "ebpf/running_kernel.h"

struct gfp_name {
    uint64_t mask;
    char *name;
};

struct page_names {
    const struct kernel *kernel;
    uint64_t struct_size; /* of a struct page */
    VEC(struct gfp_name) flags;
};

/* `format` is the text of mm_page_alloc's format in tracefs. Without it, flags stay numbers. */
void page_names_init(struct page_names *names, const struct kernel *kernel, const char *format);
void page_names_deinit(struct page_names *names);

/* The caller frees these. */
char *page_names_gfp(const struct page_names *names, uint64_t flags);
char *page_names_migrate_type(const struct page_names *names, int type);
/* kmalloc's tracepoint has no cache, but its size names the family. */
char *kmalloc_cache_name(uint64_t size);
