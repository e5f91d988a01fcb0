/* Lines for the user: messages and losses. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"

/* Writes a line, made safe for a terminal. */
void print_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
void vprint_line(FILE *out, const char *format, va_list arguments);

#define say(out, ...) print_line(out, "memscope: " __VA_ARGS__)

void print_losses(const struct profile *profile, FILE *out);

/* Fails if anything written to `out` was lost. For a closed pipe the message is empty. */
int flush_output(FILE *out, struct error *err);
