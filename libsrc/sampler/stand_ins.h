/* What a wrapper calls when there is no real function behind it. */
#pragma once

#include "sampler/next.h"

/* For a program that took our wrapper as a sign that its weak reference is met: plain malloc. */
entry_function *stand_in(enum entry entry);

/* For an old glibc's dlsym, which allocates, but can do without. */
entry_function *stand_in_while_finding(enum entry entry);
