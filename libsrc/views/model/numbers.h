/* Numbers for people. The text is returned by value: printf("%s", format_size(bytes).text). */
#pragma once

#include "profile/profile.h"

struct number_text {
    char text[48];
};

/* "1,234,567"; with `sign`, "+1,234,567". */
struct number_text format_count(int64_t count, bool sign);

/* "512 B", "7.6 MiB". */
struct number_text format_size(int64_t bytes, bool sign);

/* "200 B" or "257-512 B". */
struct number_text format_size_range(uint64_t min, uint64_t max);

/* "250 us", "1.5 ms", "12.3 s", "2 h 5 min". */
struct number_text format_duration(uint64_t ns);

/* "91.10%". */
struct number_text format_share(int64_t part, int64_t whole, bool sign);

/*
 * "8,000,000 B (7.6 MiB) in 2 blocks"; "2 blocks" if there are no bytes, and "7.6 MiB" if there
 * is no count. The caller frees it.
 */
char *format_amount(const struct profile *profile, struct amount amount);
