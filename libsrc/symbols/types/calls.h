/* What is known of the functions that allocating code calls. */
#pragma once

#include "symbols/types/clues.h"

/* Notes what kind of request a call was, and its size. `arguments` are as they were at the call. */
void calls_note_request(struct code *code, struct callee callee,
                        const struct value arguments[ARGUMENT_COUNT], bool innermost,
                        struct clues *clues);

/* Notes what a function takes the block for, if it is among the arguments. */
void calls_note_arguments(struct code *code, struct callee callee,
                          const struct value arguments[ARGUMENT_COUNT], struct clues *clues);

/* posix_memalign and its like return no block. */
bool calls_return_block(struct callee callee);
bool calls_return_first_argument(struct callee callee);
bool calls_never_return(struct callee callee);

/* Whether a demangled name is that of some operator new. */
enum request calls_request_of(const char *name);
