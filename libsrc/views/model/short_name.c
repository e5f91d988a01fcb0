#include "views/model/short_name.h"

#include <ctype.h>
#include <stdbool.h>
#include <sys/param.h>

#include "base/vec.h"

enum {
    LEAST_ROOM = 12
};

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

size_t text_width(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += starts_character(*text);
    return width;
}

size_t text_prefix_length(const char *text, size_t width)
{
    size_t length = 0;

    for (; text[length] && (width || !starts_character(text[length])); length++)
        width -= starts_character(text[length]);
    return length;
}

static bool in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* The length of the piece that begins here: a word, an operator's name, an arrow, or one byte. */
static size_t token_length(const char *at)
{
    static const char *const operators[] = {
        "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "<", ">", ","};
    size_t length = 0;

    while (in_word(at[length]))
        length++;
    if (length == strlen("operator") && strncmp(at, "operator", length) == 0)
        for (size_t i = 0; i < ARRAY_SIZE(operators); i++)
            if (strncmp(at + length, operators[i], strlen(operators[i])) == 0)
                return length + strlen(operators[i]);
    return length ? length : strncmp(at, "->", 2) == 0 ? 2 : 1;
}

/* The next `wanted` that is outside all brackets, or else the end of the text. */
static char *find_outside(char *at, const char *wanted)
{
    for (size_t depth = 0; *at && (depth || !strchr(wanted, *at)); at += token_length(at))
        if (strchr("<({[", *at))
            depth++;
        else if (strchr(">)}]", *at) && depth)
            depth--;
    return at;
}

/* Names only ever shrink, so they are edited in place: `to` trails `from`. */
static void keep_first_arguments(char *name)
{
    char *to = name;
    size_t depth = 0;

    for (char *from = name; *from;) {
        size_t length = token_length(from);

        if (*from == ',' && depth) {
            char *end = find_outside(from, ">)");

            if (*end == '>' && end - from > 4) {
                to = mempcpy(to, ",...", 4);
                from = end;
                continue;
            }
            length = end - from;
        }
        depth += (*from == '<') - (*from == '>' && depth);
        if (*from != ' ' || from[1] != '>')
            to = (char *)memmove(to, from, length) + length;
        from += length;
    }
    *to = '\0';
}

/* Empties the brackets that follow a name, which spares Rust's <T as Trait>. */
static void empty_brackets(char *name, char open, const char *close)
{
    char *to = name;

    for (char *from = name; *from;) {
        size_t length = token_length(from);
        bool empties = *from == open && to > name && (in_word(to[-1]) || strchr(">)]=", to[-1]));

        to = (char *)memmove(to, from, length) + length;
        from += length;
        if (empties)
            from = find_outside(from, close);
    }
    *to = '\0';
}

/* Replaces `noise` in place, so `shorter` must not be longer than it. */
static void replace_all(char *name, const char *noise, const char *shorter)
{
    size_t length = strlen(noise);
    char *to = name;

    for (const char *from = name; *from;) {
        if (strncmp(from, noise, length) == 0) {
            to = mempcpy(to, shorter, strlen(shorter));
            from += length;
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

/* Keeps at least the class and the function. */
static void drop_scopes(char *name, size_t room)
{
    char *start = name;

    for (size_t width = text_width(name); width > room;) {
        char *colon = find_outside(start, ":");

        if (strncmp(colon, "::", 2) != 0 || !*find_outside(colon + 2, ":"))
            break;
        for (; start < colon + 2; start++)
            width -= starts_character(*start);
    }
    memmove(name, start, strlen(start) + 1);
}

/* Keeps the last `tail` characters, and as many of the first as fit. */
static void cut_middle(char *name, size_t room, size_t tail)
{
    size_t head = room - 2 - tail;
    const char *rest = name + text_prefix_length(name, text_width(name) - tail);
    char *end = mempcpy(name + text_prefix_length(name, head), "..", 2);

    memmove(end, rest, strlen(rest) + 1);
}

char *short_name(const char *name, size_t room)
{
    char *text = xstrdup(name);

    room = MAX(room, LEAST_ROOM);
    replace_all(text, "__cxx11::", "");
    replace_all(text, "[abi:cxx11]", "");
    keep_first_arguments(text);
    if (text_width(text) > room) {
        replace_all(text, "(anonymous namespace)::", "");
        empty_brackets(text, '(', ")");
    }
    if (text_width(text) > room)
        empty_brackets(text, '<', ">");
    drop_scopes(text, room);
    if (text_width(text) > room)
        cut_middle(text, room, (room - 1) * 2 / 3);
    return text;
}

static void remove_arguments(char *name, const char *start)
{
    char *to = name;

    for (char *from = name; *from;)
        if (strncmp(from, start, strlen(start)) == 0)
            from = find_outside(from + 1, ",>");
        else if (strncmp(from, " >", 2) == 0)
            from++;
        else
            *to++ = *from++;
    *to = '\0';
}

char *tidy_type(const char *name)
{
    static const char *const defaults[] = {
        ", std::allocator<", ", std::char_traits<", ", std::less<",
        ", std::hash<",      ", std::equal_to<",    ", std::default_delete<",
    };
    static const char *const noise[] = {
        "std::", "__cxx11::", "__detail::", "__1::", "(anonymous namespace)::"};
    char *text = xstrdup(name);

    for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
        remove_arguments(text, defaults[i]);
    for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
        replace_all(text, noise[i], "");
    replace_all(text, "basic_string<char>", "string");
    return text;
}

char *short_type(const char *name, size_t room)
{
    room = MAX(room, LEAST_ROOM);

    char *text = text_width(name) <= room ? xstrdup(name) : tidy_type(name);

    if (text_width(text) > room)
        cut_middle(text, room, text[strlen(text) - 1] == ']');
    return text;
}
