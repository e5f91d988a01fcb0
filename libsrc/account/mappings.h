/* The mmap kind, where one call may cut or cover any number of earlier blocks. */
#pragma once

#include "account/account.h"

struct tally;

/* Gives the counted bytes that the call has unmapped. `entered` is when the call began. */
int64_t account_unmap(struct account *account, const struct caller *caller, uint64_t address,
                      uint64_t size, uint64_t entered);

/* Even a mapping that is NOT_COUNTED replaces what was there. */
void account_map(struct account *account, const struct caller *caller, uint64_t address,
                 uint64_t size, uint32_t stack);

/* Gives the tally each range that is still mapped, as a block. */
void mappings_list(struct account *account, struct tally *tally);
/* For a space that has ended. Its totals stay as they are. */
void mappings_forget_space(struct account *account, uint32_t space);
void mappings_deinit(struct account *account);
