/* Copies stacks from an account's store into a raw profile, as they are needed. */
#pragma once

#include "account/raw_profile.h"

struct stack_export {
    struct account *account;
    struct raw_profile *raw;
    struct map binaries;                   /* those that are among the raw profile's files */
    struct map stacks, modules, processes; /* the store's index: the profile's */
    uint32_t *places;                      /* by the store's index: the profile's plus 1, or 0 */
};

void stack_export_deinit(struct stack_export *export);

/* Each gives the profile's index. */
uint32_t stack_export_stack(struct stack_export *export, uint32_t stored);
uint32_t stack_export_process(struct stack_export *export, uint32_t space);
