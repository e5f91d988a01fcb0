/* Whatever a saved file may hold: valid indexes, and no other sense. The sequence is repeatable. */
#pragma once

#include "profile/profile.h"

struct profile *random_profile(size_t most_rows);
uint64_t random_below(uint64_t limit);
