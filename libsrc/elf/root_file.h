/* Opens a path that an untrusted program chose, inside that program's root folder. */
#pragma once

#include <stdbool.h>

/*
 * Opens a regular file for reading, and never a FIFO or a device. Neither ".." nor a link leads out
 * of `root_fd`; -1 stands for our own root. `follow` says whether the file itself may be a link.
 * Returns -1 if there is no such file.
 */
int root_file_open(int root_fd, const char *path, bool follow);
