/* The BPF C: the embedded files, below the constants of these options and this kernel. */
#pragma once

#include "ebpf/running_kernel.h"
#include "process/capture_options.h"

/* What the program and its tables must agree on. */
struct program_shape {
    bool in_kernel, has_target, follows_children;
    bool relays; /* it sends an event for each block that it counts */
    uint32_t max_frames, max_totals, ring_size;
    int parts; /* with PART defined as 1, 2 and so on, the text has only some of the programs */
};

struct program_shape program_shape_of(const struct capture_options *options, bool has_target,
                                      bool follows_children);

/* The caller frees it. */
char *generate_program(const struct capture_options *options, const struct program_shape *shape,
                       const struct kernel *kernel, struct error *err);

bool program_sees_interrupts(const struct kernel *kernel);
