/*
 * The entries of a module's call frame information (CFI), which says where each function keeps its
 * return address: .eh_frame, and its twin .debug_frame. Damage gives fewer entries, never an error.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "elf/module.h"

/* A common information entry (CIE): what several functions share. */
struct eh_common {
    struct cursor code;
    uint64_t code_factor, data_factor;
    uint8_t encoding;
    bool has_augmentation, has_handlers, signal_frame;
};

/* A frame description entry (FDE). */
struct eh_function {
    uint64_t start, end;
    size_t common;      /* an index into `commons` */
    struct cursor code; /* its call frame instructions */
    bool omits_pushes;  /* Free Pascal 3.2 leaves the registers that it pushes out of a frame's size
                         */
};

struct eh_frame {
    uint8_t *bytes, *debug_bytes; /* that the cursors point into */
    VEC(struct eh_common) commons;
    VEC(struct eh_function) functions; /* sorted by start */
};

void eh_frame_read(struct eh_frame *frame, const struct module *module);

/*
 * Adds the functions that only the .debug_frame of `file` describes: the module itself, or its
 * separate debug file. False if it has no such section, and only then may another file be tried.
 */
bool eh_frame_add_debug_frame(struct eh_frame *frame, const struct module *file);

void eh_frame_deinit(struct eh_frame *frame);
