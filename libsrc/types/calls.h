/* What is known of the functions that allocating code calls. */
#pragma once

#include "types/clues.h"

/* Notes what kind of request a call was, and its size. `arguments` are as they were at the call. */
void calls_note_request(struct code *code, struct callee callee,
                        const struct value arguments[ARGUMENT_COUNT], bool innermost,
                        struct clues *clues);

/* Notes what a function takes the block for, if it is among the arguments. */
void calls_note_arguments(struct code *code, struct callee callee,
                          const struct value arguments[ARGUMENT_COUNT], struct clues *clues);

/* posix_memalign and its like return no block. */
bool calls_return_block(struct callee callee);

/* Which of its arguments a function returns, as memset does; -1 for none. */
int calls_returned_argument(struct code *code, struct callee callee);

bool calls_never_return(struct callee callee);
