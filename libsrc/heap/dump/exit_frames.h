#pragma once

#include "heap/dump/memory_reader.h"
#include "heap/scanned_files.h"

/*
 * If the thread is within exit(), takes its state back to the function that called that. The frames
 * of exit() lie where those of main() and its callees did, and their unused slots still have the
 * pointers that the program lost last. valgrind knows such slots to be undefined.
 */
void leave_exit_frames(struct thread_state *thread, const module_list *modules,
                       struct reader *reader);
