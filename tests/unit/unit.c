#include "unit.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>

#include "base/map.h"

void assert_contains_(const char *text, const char *part, const char *file, int line)
{
    if (!text || !strstr(text, part)) {
        print_error("\"%s\" is not in:\n%s\n", part, text ? text : "(null)");
        _fail(file, line);
    }
}

uint64_t next_random(uint64_t *seed)
{
    return hash_number(hash_number(++*seed));
}

void needs_a_real_kernel(void)
{
    if (ptrace(PTRACE_CONT, 0, 0, 0) && errno == ENOSYS)
        skip();
}
