/* What is known of the functions that allocating code calls. */
#pragma once

#include "types/clues.h"

/* Notes what kind of request a call was, and its size. `arguments` are as they were at the call. */
void callee_note_request(struct annotated_code *code, struct callee callee,
                         const struct value arguments[REGISTER_ARGUMENTS], bool innermost,
                         struct clues *clues);

/* Notes what a function takes the block for, if it is among the arguments. */
void callee_note_arguments(struct annotated_code *code, struct callee callee,
                           const struct value arguments[REGISTER_ARGUMENTS], struct clues *clues);

/* posix_memalign and its like return no block. */
bool callee_returns_block(struct callee callee);

/* Which of its arguments a function returns, as memset does; -1 for none. */
int callee_returned_argument(struct annotated_code *code, struct callee callee);

bool callee_never_returns(struct callee callee);
