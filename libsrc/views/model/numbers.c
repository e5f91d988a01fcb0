#include "views/model/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/units.h"

#define FORMATTED(...)                                                                             \
    ({                                                                                             \
        struct number_text formatted_;                                                             \
        snprintf(formatted_.text, sizeof(formatted_.text), __VA_ARGS__);                           \
        formatted_;                                                                                \
    })

static const char *sign_of(int64_t number, bool sign)
{
    return number < 0 ? "-" : sign && number ? "+" : "";
}

struct number_text format_count(int64_t count, bool sign)
{
    char digits[32], *first = digits + sizeof(digits) - 1;
    uint64_t rest = count < 0 ? -(uint64_t)count : (uint64_t)count;

    *first = '\0';
    for (int written = 0; rest || !written; rest /= 10, written++) {
        if (written && written % 3 == 0)
            *--first = ',';
        *--first = '0' + rest % 10;
    }
    return FORMATTED("%s%s", sign_of(count, sign), first);
}

struct number_text format_size(int64_t bytes, bool sign)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = fabs((double)bytes);
    size_t unit = 0;

    for (; size >= 1023.95 && unit + 1 < ARRAY_SIZE(units); unit++)
        size /= 1024;
    return FORMATTED("%s%.*f %s", sign_of(bytes, sign), size != floor(size), size, units[unit]);
}

struct number_text format_size_range(uint64_t min, uint64_t max)
{
    if (min == max)
        return FORMATTED("%" PRIu64 " B", min);
    return FORMATTED("%" PRIu64 "-%" PRIu64 " B", min, max);
}

struct number_text format_duration(uint64_t ns)
{
    uint64_t seconds = ns / NS_PER_SECOND;

    if (ns < NS_PER_MS)
        return FORMATTED("%" PRIu64 " us", ns / 1000);
    /* The limit is where three digits would round up to 1000. */
    if (ns < NS_PER_SECOND - NS_PER_MS / 2)
        return FORMATTED("%.3g ms", (double)ns / NS_PER_MS);
    if (seconds < 120)
        return FORMATTED("%.3g s", (double)ns / NS_PER_SECOND);
    if (seconds < 3600)
        return FORMATTED("%" PRIu64 " min %" PRIu64 " s", seconds / 60, seconds % 60);
    return FORMATTED("%" PRIu64 " h %" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
}

struct number_text format_share(int64_t part, int64_t whole, bool sign)
{
    double percent = whole ? fabs(100 * (double)part / (double)whole) : 0;

    return FORMATTED("%s%.2f%%", sign_of(part, sign), percent);
}

char *format_amount(const struct profile *profile, struct amount amount)
{
    bool sign = profile->is_diff;
    struct number_text count = format_count(amount.count, sign);
    struct number_text bytes = format_count(amount.bytes, sign);
    const char *blocks = llabs(amount.count) == 1 ? "block" : "blocks";

    if (profile->lacks & LACKS_COUNTS || (amount.bytes && !amount.count && !sign))
        return xstrdup(format_size(amount.bytes, sign).text);
    if (!amount.bytes && amount.count)
        return xasprintf("%s %s", count.text, blocks);
    if (llabs(amount.bytes) < 1024)
        return xasprintf("%s B in %s %s", bytes.text, count.text, blocks);
    return xasprintf("%s B (%s) in %s %s", bytes.text, format_size(amount.bytes, sign).text,
                     count.text, blocks);
}
