#include "base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void (*out_of_memory)(void) = abort;

void on_out_of_memory(void (*handler)(void))
{
    out_of_memory = handler;
}

static void *checked(void *block)
{
    if (!block) {
        out_of_memory();
        __builtin_trap();
    }
    return block;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, count ? count : 1, size ? size : 1));
}

void *xmemdup(const void *bytes, size_t size)
{
    void *copy = xreallocarray(NULL, size, 1);

    return size ? memcpy(copy, bytes, size) : copy;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
    char *text;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}

void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

void close_pointer(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(TAKE_FD(*fd));
    errno = saved;
}

void fclose_pointer(FILE **file)
{
    if (*file)
        fclose(TAKE(*file));
}
