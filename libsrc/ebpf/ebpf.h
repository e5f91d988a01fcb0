/*
 * The BPF source. Programs in the kernel count heap blocks and the kernel's own, in tables of their
 * own; stacks, mappings and address spaces come to the account as events. This is the only header
 * of the folder that others include.
 */
#pragma once

#include "source/source.h"

extern const struct source_ops ebpf_source_ops;

/* Whether we may load a program at all. */
bool ebpf_is_allowed(void);

/* It takes the right to define probes in tracefs, since only those are inherited. */
bool ebpf_can_follow_children(void);

/* The BPF C that these options would compile. The caller frees it. */
char *ebpf_program_text(const struct capture_options *options, bool has_target, struct error *err);
