#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A line for each command, or for each that `memscope COMMAND` takes. */
void print_commands(FILE *out, bool reading_only);
