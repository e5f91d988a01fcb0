/* The syntax of --allocator. */
#include <ctype.h>

#include "allocators/sites.h"
#include "arch/instruction.h"

struct span {
    const char *start;
    int length;
};

static struct span trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return (struct span){start, end - start};
}

static bool spells(struct span span, const char *word)
{
    return (size_t)span.length == strlen(word) && strncasecmp(span.start, word, span.length) == 0;
}

static int parse_argument(struct span word, unsigned position, struct custom_allocator *parsed,
                          struct error *err)
{
    uint8_t *field = spells(word, "size")    ? &parsed->size
                     : spells(word, "count") ? &parsed->count
                     : spells(word, "ptr")   ? &parsed->pointer
                                             : NULL;

    if (spells(word, "_"))
        return 0;
    if (!field)
        return fail(err, "argument %u is '%.*s'; write _, size, count or ptr", position,
                    word.length, word.start);
    if (*field)
        return fail(err, "'%.*s' comes twice; write _ for one of them", word.length, word.start);
    if (position > REGISTER_ARGUMENTS)
        return fail(err, "'%.*s' is argument %u, and only the first %d can be read", word.length,
                    word.start, position, REGISTER_ARGUMENTS);
    *field = position;
    return 0;
}

static int parse(const char *text, struct custom_allocator *parsed, struct error *err)
{
    struct span all = trimmed(text, text + strlen(text));
    /* The last one, since a C++ name may hold parentheses too. */
    const char *open = strrchr(text, '(');
    struct span name = trimmed(text, open ?: text);

    if (!open || !name.length || all.start[all.length - 1] != ')')
        return fail(err, "expected NAME(ARGS), as in 'pool_get(_, size)' or 'pool_put(_, ptr)'");
    if ((size_t)name.length >= sizeof(parsed->name))
        return fail(err, "the name is longer than %zu bytes", sizeof(parsed->name) - 1);
    memcpy(parsed->name, name.start, name.length);

    const char *close = all.start + all.length - 1;
    unsigned position = 0;

    for (const char *at = open + 1; trimmed(open + 1, close).length && at <= close;) {
        const char *end = memchr(at, ',', close - at) ?: close;

        if (parse_argument(trimmed(at, end), ++position, parsed, err))
            return -1;
        at = end + 1;
    }
    if (parsed->count && !parsed->size)
        return fail(err, "count needs a size to multiply; if it counts bytes, call it size");
    if (!parsed->size && !parsed->pointer)
        return fail(err, "name a size (it allocates), a ptr (it frees) or both (it resizes)");
    parsed->role = !parsed->size ? SITE_FREE : parsed->pointer ? SITE_RESIZE : SITE_ALLOC;
    return 0;
}

int custom_allocator_parse(const char *text, struct custom_allocator *parsed, struct error *err)
{
    *parsed = (struct custom_allocator){0};
    if (parse(text, parsed, err) == 0)
        return 0;
    error_prefix(err, "--allocator '%.200s'", text);
    return -1;
}
