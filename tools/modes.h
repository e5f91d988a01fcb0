/* The ways to call the program. On failure each leaves a message, which is empty if none is due. */
#pragma once

#include "arguments.h"

int run_periodic(const struct arguments *arguments, struct error *err);

void print_usage(FILE *out);
