/* The BPF C: the embedded files, below the constants of these options and this kernel. */
#pragma once

#include "capture/kernel.h"
#include "capture/options.h"

/* What the source and the tables must agree on. */
struct shape {
    bool in_kernel, has_target, follows_children;
    uint32_t max_frames, max_totals, ring_size;
};

struct shape shape_of(const struct capture_options *options, bool has_target);

/* The caller frees it. */
char *source_generate(const struct capture_options *options, const struct shape *shape,
                      const struct kernel *kernel, struct error *err);

bool source_sees_interrupts(const struct kernel *kernel);
