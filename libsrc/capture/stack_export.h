/* Copies stacks from a window's store into a profile, as they are needed, and names them. */
#pragma once

#include "capture/window.h"

struct stack_export {
    struct window *window;
    struct profile *profile;
    struct map stacks, places, modules, processes; /* the store's index: the profile's */
    VEC(uint32_t) origins;                         /* the store's index of each of the profile's */
    VEC(struct name_source) sources;
};

void stack_export_deinit(struct stack_export *export);

/* Each gives the profile's index. */
uint32_t stack_export_stack(struct stack_export *export, uint32_t stored);
uint32_t stack_export_process(struct stack_export *export, uint32_t space);

/* Once the samples are there, since types depend on them. Lets go of `lock` meanwhile. */
void stack_export_name(struct stack_export *export, const struct snapshot_request *request,
                       pthread_mutex_t *lock);
