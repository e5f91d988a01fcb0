/* Whether the library will be loaded into a program, and will see all of its heap. */
#pragma once

#include "process/process_image.h"

enum outlook {
    OUTLOOK_SEEN,
    OUTLOOK_UNKNOWN,    /* the file cannot be read, or is of no format that we know */
    OUTLOOK_PRIVILEGED, /* setuid or the like, which a mount or the caller may have turned off */
    OUTLOOK_STATIC,
    OUTLOOK_FOREIGN, /* of another CPU or word size */
    OUTLOOK_UNINVITED,
};

/* Who runs a program, and where. */
struct runner {
    uid_t uid;
    gid_t gid;
    int root_fd; /* -1 for our own root */
};

/* `place` may be an O_PATH descriptor. For a script, it is replaced by one of the interpreter. */
enum outlook outlook_of_file(int *place, const struct runner *runner);

/* Completes "NAME ...". */
const char *outlook_reason(enum outlook outlook);

/* Fails if an allocator is linked into some file of the image. */
int check_linked_allocators(struct binary_cache *binaries, const struct process_image *image,
                            struct error *err);

/* Fails if a library's allocator is not in `covered`, which is a channel's list. */
int check_exported_allocators(struct binary_cache *binaries, const struct process_image *image,
                              const uint64_t *covered, struct error *err);

/* Go starts its children by raw system calls, so one that lacks the library would go unnoticed. */
bool image_hides_children(struct binary_cache *binaries, const struct process_image *image);
