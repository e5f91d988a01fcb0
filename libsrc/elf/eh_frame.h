/* The entries of a module's .eh_frame. Damage gives fewer of them, never an error. */
#pragma once

#include "base/vec.h"
#include "elf/cursor.h"
#include "elf/module.h"

/* A CIE: what several functions share. */
struct eh_common {
    struct cursor code;
    uint64_t code_factor, data_factor;
    uint8_t encoding;
    bool has_augmentation, has_handlers, signal_frame;
};

/* An FDE. */
struct eh_function {
    uint64_t start, end;
    size_t common; /* an index */
    struct cursor code;
};

struct eh_frame {
    uint8_t *bytes; /* that the cursors point into */
    VEC(struct eh_common) commons;
    VEC(struct eh_function) functions; /* sorted by start */
};

void eh_frame_read(struct eh_frame *frame, const struct module *module);
void eh_frame_deinit(struct eh_frame *frame);
