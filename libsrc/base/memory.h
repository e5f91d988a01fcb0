/*
 * Allocation that does not return failure, and scope guards. Sizes that come from input are
 * checked against a stated limit before they get here.
 */
#pragma once

#include <stddef.h>
#include <stdio.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* The program decides what running out of memory means. The handler must not return. */
void on_out_of_memory(void (*handler)(void));

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

void free_pointer(void *pointer);
void close_pointer(int *fd);
void fclose_pointer(FILE **file);

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_pointer)
#define AUTO_FCLOSE CLEANUP(fclose_pointer)

/* Moves a value out of a guarded variable. */
#define TAKE(pointer) TAKE_LEAVING(pointer, NULL)
#define TAKE_FD(fd) TAKE_LEAVING(fd, -1)
#define TAKE_LEAVING(variable, empty)                                                              \
    ({                                                                                             \
        __auto_type taken_ = (variable);                                                           \
        (variable) = (empty);                                                                      \
        taken_;                                                                                    \
    })

/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
