/* A code object's co_linetable, in the two formats of CPython's Objects/locations.md. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * The line of the instruction `offset` bytes into the code. An instruction that the compiler gave
 * no line has that of the one before it. 0 if the table does not reach it.
 */
uint32_t python_line_at(const uint8_t *table, size_t size, unsigned minor, int32_t first_line,
                        uint32_t offset);
