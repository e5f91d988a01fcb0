/* What a call of a function, or a hit of a probe, means. */
#pragma once

enum site_role {
    SITE_ALLOC,           /* returns the block */
    SITE_ALLOC_INDIRECT,  /* returns 0 and stores the block through `pointer`: posix_memalign */
    SITE_ALLOC_STRING,    /* returns a string that fills the block, or else `pointer`: realpath */
    SITE_RESIZE,          /* returns the block; NULL keeps the old one, unless the size was 0 */
    SITE_RESIZE_OR_FREE,  /* the same, but NULL always frees the old one: reallocf */
    SITE_RESIZE_IN_PLACE, /* xallocx, whose third argument counts too: see in_place.h */
    SITE_FREE,
    SITE_MMAP,
    SITE_MUNMAP,
    SITE_MREMAP,
    /*
     * A `ret` by which a call with END_AT_EXITS may end. With END_RETURN, it is a tail jump to a
     * function that cannot throw, such as memset: it gets a return probe, and no other. With
     * `pointer`, it is a tail jump to a function that will return that argument.
     */
    SITE_EXIT,
};
