#include "cli/words.h"

#include <ctype.h>

typedef VEC(char) characters;

/* Reads from an opening quote, and gives what follows its mate, or NULL if it has none. */
static const char *read_quoted(const char *next, characters *word)
{
    char quote = *next++;

    for (; *next != quote; next++) {
        if (!*next)
            return NULL;
        if (quote == '"' && *next == '\\' && next[1] && strchr("\"\\$`", next[1]))
            next++;
        vec_push(word, *next);
    }
    return next + 1;
}

/* Gives what follows the word, or NULL if the line ends too soon. */
static const char *read_word(const char *next, characters *word)
{
    while (next && *next && !isspace((unsigned char)*next)) {
        if (*next == '\'' || *next == '"') {
            next = read_quoted(next, word);
            continue;
        }
        if (*next == '\\' && !*++next)
            return NULL;
        vec_push(word, *next++);
    }
    return next;
}

int words_split(const char *line, enum word_rules rules, struct words *words, struct error *err)
{
    const char *next = line, *home = getenv("HOME");

    *words = (struct words){0};
    while (next) {
        characters word = {0};

        while (isspace((unsigned char)*next))
            next++;
        if (!*next || (rules == WORDS_COMMAND && *next == '#'))
            break;
        words->last_start = next - line;
        if (rules == WORDS_COMMAND && home && strncmp(next, "~/", 2) == 0) {
            vec_append(&word, home, strlen(home));
            next++;
        }
        next = read_word(next, &word);
        words->unfinished = !next || !*next;
        vec_push(&word, '\0');
        vec_push(&words->list, word.items);
    }
    vec_push(&words->list, NULL);
    words->list.count--;
    if (!next)
        return fail(err, "the line ends inside a quote or after a backslash: %s",
                    line + words->last_start);
    return 0;
}

void words_deinit(struct words *words)
{
    vec_each (word, &words->list)
        free(*word);
    vec_deinit(&words->list);
}

static bool needs_quotes(const char *word)
{
    for (const char *next = word; *next; next++)
        if (!isalnum((unsigned char)*next) && !strchr("%+,-./:=@_", *next))
            return true;
    return !*word;
}

char *words_join(char *const argv[])
{
    characters line = {0};

    for (char *const *word = argv; *word; word++) {
        size_t quotes = needs_quotes(*word);

        vec_append(&line, " ", word != argv);
        vec_append(&line, "'", quotes);
        for (const char *next = *word; *next; next++) {
            if (*next == '\'')
                vec_append(&line, "'\\''", 4);
            else
                vec_push(&line, *next);
        }
        vec_append(&line, "'", quotes);
    }
    vec_push(&line, '\0');
    return line.items;
}
