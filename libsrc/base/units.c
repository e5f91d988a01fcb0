#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct unit {
    const char *name;
    uint64_t factor;
};

int parse_integer(const char *text, int64_t min, int64_t max, int64_t *value, struct error *err)
{
    char *end;

    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end == text || end[strspn(end, " \t\r\n")])
        return fail(err, "'%s' is not a whole number", text);
    if (errno || *value < min || *value > max)
        return fail(err, "'%s' is out of range; give %" PRId64 " to %" PRId64, text, min, max);
    return 0;
}

static bool parse_scaled(const char *text, const struct unit *units, uint64_t *value)
{
    size_t digits = strspn(text, "0123456789.");
    const char *name = text + digits + strspn(text + digits, " ");
    char *end;
    long double number = strtold(text, &end);

    if (!digits || end != text + digits)
        return false;
    for (; units->name; units++) {
        if (strcasecmp(name, units->name) == 0 && number * units->factor <= INT64_MAX) {
            *value = number * units->factor + 0.5L;
            return true;
        }
    }
    return false;
}

int parse_size(const char *text, uint64_t *bytes, struct error *err)
{
    static const struct unit units[] = {
        {"", 1},
        {"b", 1},
        {"k", 1 << 10},
        {"kb", 1 << 10},
        {"kib", 1 << 10},
        {"m", 1 << 20},
        {"mb", 1 << 20},
        {"mib", 1 << 20},
        {"g", 1 << 30},
        {"gb", 1 << 30},
        {"gib", 1 << 30},
        {"t", 1ULL << 40},
        {"tb", 1ULL << 40},
        {"tib", 1ULL << 40},
        {NULL, 0},
    };

    if (!parse_scaled(text, units, bytes))
        return fail(err, "'%s' is not a size; write it like 4096, 64K, 1.5M or 2G", text);
    return 0;
}

int parse_duration(const char *text, uint64_t *ns, struct error *err)
{
    static const struct unit units[] = {
        {"", NS_PER_SECOND},       {"ms", NS_PER_MS},           {"s", NS_PER_SECOND},
        {"m", 60 * NS_PER_SECOND}, {"h", 3600 * NS_PER_SECOND}, {NULL, 0},
    };

    if (!parse_scaled(text, units, ns))
        return fail(err, "'%s' is not a duration; write it like 250ms, 1.5s, 2m or 1h", text);
    return 0;
}

uint64_t monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

uint64_t thread_cpu_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}

static int64_t clock_offset;

static void read_clock_offset(void)
{
    AUTO_FCLOSE FILE *file = fopen("/proc/self/timens_offsets", "re");
    long long seconds, ns;

    if (file && fscanf(file, "monotonic %lld %lld", &seconds, &ns) == 2)
        clock_offset = seconds * (int64_t)NS_PER_SECOND + ns;
}

uint64_t kernel_now(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_clock_offset);
    return monotonic_ns() - clock_offset;
}
