/*
 * The BPF source. Programs in the kernel count heap blocks and the kernel's own, in tables of their
 * own; stacks, mappings and address spaces come to the account as events. This is the only header
 * of the folder that others include.
 */
#pragma once

#include "source/source.h"

extern const struct source_ops ebpf_source_ops;

/* The BPF C that these options would compile. The caller frees it. */
char *ebpf_program_text(const struct capture_options *options, bool has_target, struct error *err);
