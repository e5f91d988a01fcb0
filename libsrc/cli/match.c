#include "cli/match.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum {
    RANK_WHOLE = -1,
    LONGEST_COMPARED = 40
};

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The number of letters to add, drop, change or swap. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST_COMPARED), columns = strnlen(b, LONGEST_COMPARED);
    size_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];

    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            size_t changed = cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]);
            size_t added_or_dropped = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;

            cost[i][j] = MIN(changed, added_or_dropped);
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

static void append(char *text, size_t size, const char *separator, const char *lead,
                   const char *name)
{
    size_t used = strlen(text);

    snprintf(text + used, size - used, "%s%s%s", used ? separator : "", lead ? lead : "", name);
}

void match_offer(struct match *match, const char *name, int rank, const void *item)
{
    size_t length = strlen(match->word), distance = edit_distance(match->word, name);

    if (!match->nearest || distance < match->distance) {
        match->nearest = name;
        match->distance = distance;
    }
    if (!length || strncasecmp(match->word, name, length) != 0)
        return;
    if (!name[length])
        rank = RANK_WHOLE;
    if (!match->rivals || rank < match->rank) {
        match->item = item;
        match->rank = rank;
        match->rivals = 0;
        match->names[0] = '\0';
    }
    if (rank == match->rank) {
        match->rivals++;
        append(match->names, sizeof(match->names), ", ", match->lead, name);
    }
}

const void *match_result(const struct match *match, const char *what, struct error *err)
{
    const char *lead = match->lead ? match->lead : "", *word = match->word;

    if (match->rivals == 1)
        return match->item;
    if (match->rivals)
        error_format(err, "'%s%.80s' is ambiguous: %s", lead, word, match->names);
    else if (!match->nearest)
        error_format(err, "unknown %s '%s%.80s'", what, lead, word);
    else if (match->distance <= 1 + strlen(match->nearest) / 4)
        error_format(err, "unknown %s '%s%.80s'; did you mean '%s%s'?", what, lead, word, lead,
                     match->nearest);
    else
        error_format(err, "unknown %s '%s%.80s'; the nearest is '%s%s'", what, lead, word, lead,
                     match->nearest);
    return NULL;
}

char *choices_join(struct choices choices)
{
    char all[512] = "";

    for (size_t i = 0; i < choices.count; i++)
        append(all, sizeof(all), i + 1 < choices.count ? ", " : " or ", NULL, choices.names[i]);
    return xstrdup(all);
}

static bool is_plural(const char *word, const char *name)
{
    size_t length = strlen(name);

    return strncasecmp(word, name, length) == 0 &&
           strcasecmp(word + length, name[length - 1] == 's' ? "es" : "s") == 0;
}

int match_choice(const char *word, struct choices choices, struct error *err)
{
    struct match match = {.word = word};

    for (size_t i = 0; i < choices.count; i++) {
        const char *name = choices.names[i];
        bool is_later = choices.first_later && i >= choices.first_later;

        /* "li" means "live" rather than "live-count". */
        match_offer(&match, name, 2 * is_later + (strchr(name, '-') != NULL), &choices.names[i]);
    }
    if (match.rivals == 1)
        return (const char *const *)match.item - choices.names;
    for (size_t i = 0; i < choices.count; i++)
        if (is_plural(word, choices.names[i]))
            return (int)i;
    AUTO_FREE char *all = choices_join(choices);

    return fail(err, "'%.80s' is not one of %s", word, all);
}
