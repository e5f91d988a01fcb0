/*
 * FORM(name, "answers") { ... } is a way to allocate, which main() runs once. The answers are what
 * its blocks truly hold, as "COUNT x TYPE" patterns with ';' between them. The first should be
 * found, and no block may be given a type that is not among them. A TRAP need not be named at all.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

/* Keeps a variable alive over a call, as real code would. */
#define USE(value) (({ KEEP(value); }), getpid(), ({ KEEP(value); }))

static struct form {
    const char *line;
    void (*run)(void);
} forms[128];
static int form_count;

static volatile size_t seven = 7;

#define DECLARE(kind, name, answers)                                                               \
    static APART void name(void);                                                                  \
    static __attribute__((constructor)) void add_##name(void)                                      \
    {                                                                                              \
        forms[form_count].line = "M " kind " " #name " " answers "\n";                             \
        forms[form_count++].run = name;                                                            \
    }                                                                                              \
    static void name(void)

#define FORM(name, answers) DECLARE("form", name, answers)
#define TRAP(name, answers) DECLARE("trap", name, answers)

int main(void)
{
    for (int i = 0; i < form_count; i++) {
        if (write(1, forms[i].line, strlen(forms[i].line)) < 0)
            return 1;
        forms[i].run();
    }
    _exit(0);
}
