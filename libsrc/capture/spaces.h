/* A window's address spaces: the numbers that BPF knows the tracker's processes by. */
#pragma once

#include "capture/window.h"

void spaces_take_event(struct window *window, const struct space_event *event);

void spaces_take_exit(struct window *window, const struct exit_event *event);

/* Gives each process a space, and each space its code. True if one may still be out of date. */
bool spaces_update(struct window *window);

/* NULL if the space or its process is not known. */
struct process_image *spaces_image(const struct window *window, uint32_t space, uint64_t time);
