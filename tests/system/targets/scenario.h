/*
 * For programs whose allocations are known by construction. `PROGRAM NAME` prints "ready", waits
 * for a byte or the end of its input, runs the function NAME, prints "done", and waits again.
 */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A function that keeps its name and its frame. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/* Keeps the compiler from dropping the call that made the value. */
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static inline void checkpoint(const char *line)
{
    char byte;

    if (write(1, line, strlen(line)) < 0 || read(0, &byte, 1) < 0)
        _exit(90);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* clang-format off */
#define SCENARIO(function) {#function, function}
/* clang-format on */

#define SCENARIOS(...)                                                                             \
    FRAME int main(int argc, char **argv)                                                          \
    {                                                                                              \
        static const struct scenario known[] = {__VA_ARGS__};                                      \
                                                                                                   \
        checkpoint("ready\n");                                                                     \
        for (size_t i = 0; argc > 1 && i < sizeof(known) / sizeof(*known); i++)                    \
            if (strcmp(argv[1], known[i].name) == 0)                                               \
                known[i].run();                                                                    \
        checkpoint("done\n");                                                                      \
        return 0;                                                                                  \
    }
