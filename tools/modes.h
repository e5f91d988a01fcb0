/* The ways to call the program. On failure each leaves a message, which is empty if none is due. */
#pragma once

#include "arguments.h"

int run_periodic(const struct arguments *arguments, struct error *err);
enum status run_session(const struct arguments *arguments, struct error *err);

/* Gives an exit status: that of the launched command, unless memscope failed or ended it. */
int run_record(const struct arguments *arguments, struct error *err);

/* `memscope scan`, given the words after that. */
enum status run_scan_mode(char *const argv[], struct error *err);
void print_scan_options(FILE *out);

/* `memscope COMMAND FILE`. */
enum status run_reading(char *const argv[], struct error *err);

void print_usage(FILE *out);
