/*
 * Unwind rules for code that has no CFI, such as musl and all that is built with
 * -fno-asynchronous-unwind-tables. They come from following each function's stack pointer.
 */
#pragma once

#include "unwind/rules.h"

/*
 * Adds rules where `rules` has RULE_NONE. Code that cannot be followed with certainty gets none,
 * and neither does what is left after about a million instructions, or after a long fruitless run.
 */
void inferred_fill_gaps(struct rules *rules, const struct module *module);
