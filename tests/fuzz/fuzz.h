/* What the harnesses share. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The path of a file that holds these bytes, until the next call. */
const char *fuzz_file(const void *data, size_t size);

/* A stream that throws its output away. */
FILE *fuzz_sink(void);
