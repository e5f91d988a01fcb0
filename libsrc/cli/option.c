#include "cli/option.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/units.h"

enum {
    PAGE_WIDTH = 79
};

static void store_number(const struct option_spec *spec, void *field, int64_t number)
{
    if (spec->size == sizeof(int64_t))
        *(int64_t *)field = number;
    else
        *(int32_t *)field = (int32_t)number;
}

/* Python's int() takes 1_000 and +1, so memleak does. */
static char *plain_number(const char *text)
{
    char *plain = xstrdup(text), *end = plain;

    text += strspn(text, " ");
    for (const char *next = text + (*text == '+'); *next; next++)
        if (*next != '_' || next == text || !isdigit((unsigned char)next[-1]) ||
            !isdigit((unsigned char)next[1]))
            *end++ = *next;
    *end = '\0';
    return plain;
}

int set_flag(const struct option_spec *spec UNUSED, const char *text UNUSED, void *field,
             struct error *err UNUSED)
{
    *(bool *)field = true;
    return 0;
}

int set_text(const struct option_spec *spec UNUSED, const char *text, void *field,
             struct error *err UNUSED)
{
    *(const char **)field = text;
    return 0;
}

int add_text(const struct option_spec *spec UNUSED, const char *text, void *field,
             struct error *err UNUSED)
{
    vec_push((text_vec *)field, text);
    return 0;
}

int set_integer(const struct option_spec *spec, const char *text, void *field, struct error *err)
{
    AUTO_FREE char *plain = plain_number(text);
    int64_t number;

    if (parse_integer(plain, spec->min, spec->max, &number, err))
        return -1;
    store_number(spec, field, number);
    return 0;
}

int set_size(const struct option_spec *spec, const char *text, void *field, struct error *err)
{
    AUTO_FREE char *plain = plain_number(text);
    uint64_t bytes;

    if (parse_size(plain, &bytes, err))
        return -1;
    if ((int64_t)bytes < spec->min || (int64_t)bytes > spec->max)
        return fail(err, "'%s' is out of range; give %" PRId64 " to %" PRId64, text, spec->min,
                    spec->max);
    store_number(spec, field, (int64_t)bytes);
    return 0;
}

int set_duration(const struct option_spec *spec, const char *text, void *field, struct error *err)
{
    if (parse_duration(text, field, err))
        return -1;
    if (*(uint64_t *)field < (uint64_t)spec->min)
        return fail(err, "'%s' is too short; give at least %gms", text,
                    (double)spec->min / NS_PER_MS);
    return 0;
}

int set_choice(const struct option_spec *spec, const char *text, void *field, struct error *err)
{
    int choice = match_choice(text, spec->choices, err);

    if (choice < 0)
        return -1;
    store_number(spec, field, choice);
    return 0;
}

/* `value` is what came joined to the option, or NULL; then it may take the next word of `rest`. */
static int apply(struct option_parser *parser, const struct option_spec *spec, const char *value,
                 char *const **rest, struct error *err)
{
    int failed = 0;

    if (spec->value && !value && **rest)
        value = *(*rest)++;
    if (spec->value && !value) {
        parser->wanting = spec;
        failed = fail(err, "%s is missing", spec->value);
    } else if (!spec->value && value) {
        failed = fail(err, "it takes no value, but '%s' was given", value);
    } else if (spec->set) {
        failed = spec->set(spec, value, (char *)parser->settings + spec->offset, err);
    }
    if (failed && spec->letter)
        error_prefix(err, "-%c/--%s", spec->letter, spec->name);
    else if (failed)
        error_prefix(err, "--%s", spec->name);
    vec_push(&parser->given, spec);
    return failed;
}

static int parse_long(struct option_parser *parser, const char *word, char *const **rest,
                      struct error *err)
{
    const char *equals = strchr(word, '=');
    AUTO_FREE char *name = xasprintf("%.*s", (int)strcspn(word, "="), word);
    struct match match = {.word = name, .lead = "--"};
    const struct option_spec *spec;

    for (spec = parser->table; spec->name; spec++)
        if (spec->scope & parser->scope)
            match_offer(&match, spec->name, spec->rank, spec);
    for (spec = parser->table; spec->name && !match.rivals; spec++)
        if (strcasecmp(spec->name, name) == 0)
            return fail(err, "--%s has no meaning here", spec->name);
    for (spec = parser->table; spec->name && !match.rivals; spec++)
        for (size_t i = 0; i < spec->choices.count && spec->scope & parser->scope; i++)
            if (strcasecmp(spec->choices.names[i], name) == 0)
                return fail(err, "unknown option '--%s'; did you mean '--%s %s'?", name, spec->name,
                            spec->choices.names[i]);
    spec = match_result(&match, "option", err);
    return spec ? apply(parser, spec, equals ? equals + 1 : NULL, rest, err) : -1;
}

static int parse_letters(struct option_parser *parser, const char *letters, char *const **rest,
                         struct error *err)
{
    for (const char *next = letters; *next;) {
        const struct option_spec *spec = parser->table;

        while (spec->name && !(spec->letter == *next && spec->scope & parser->scope))
            spec++;
        if (!spec->name && next == letters)
            return fail(err, "unknown option '-%.80s'", letters);
        if (!spec->name)
            return fail(err, "unknown option '-%c' in '-%.80s'", *next, letters);
        next++;
        if (*next == '=' || (*next && spec->value))
            return apply(parser, spec, next + (*next == '='), rest, err);
        if (apply(parser, spec, NULL, rest, err))
            return -1;
    }
    return 0;
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]);
}

int options_parse(struct option_parser *parser, char *const argv[], struct error *err)
{
    while (*argv) {
        char *word = *argv++;

        if (strcmp(word, "--") == 0)
            break;
        if (is_option(word)) {
            if (word[1] == '-' ? parse_long(parser, word + 2, &argv, err)
                               : parse_letters(parser, word + 1, &argv, err))
                return -1;
        } else if (parser->operands_end_options) {
            argv--;
            break;
        } else {
            vec_push(&parser->operands, word);
        }
    }
    parser->operands_before_dashes = parser->operands.count;
    for (; *argv; argv++)
        vec_push(&parser->operands, *argv);
    return 0;
}

void option_parser_deinit(struct option_parser *parser)
{
    vec_deinit(&parser->operands);
    vec_deinit(&parser->given);
}

bool option_given(const struct option_parser *parser, const char *name)
{
    vec_each (spec, &parser->given)
        if (strcmp((*spec)->name, name) == 0)
            return true;
    return false;
}

void print_entry(FILE *out, const char *label, int column, const char *text)
{
    int used = fprintf(out, "%s", label);

    if (used && used + 2 > column) {
        fputc('\n', out);
        used = 0;
    }
    while (*text) {
        int length = (int)strcspn(text, " ");

        if (used > column && used + 1 + length > PAGE_WIDTH) {
            fputc('\n', out);
            used = 0;
        }
        used += fprintf(out, "%*s%.*s", used <= column ? column - used : 1, "", length, text);
        text += length + strspn(text + length, " ");
    }
    fputc('\n', out);
}

void options_print(FILE *out, const struct option_spec *table, uint32_t scope)
{
    for (const struct option_spec *spec = table; spec->name; spec++) {
        if (!(spec->scope & scope))
            continue;
        char letter[] = {'-', spec->letter, ',', ' ', '\0'};
        AUTO_FREE char *label = xasprintf("  %s--%s%s%s", spec->letter ? letter : "", spec->name,
                                          spec->value ? " " : "", spec->value ? spec->value : "");

        print_entry(out, label, HELP_COLUMN, spec->help);
    }
}
