#include "views/model/expressions.h"

#include <math.h>
#include <sys/param.h>

#include "profile/location.h"

enum {
    MAX_EXPRESSION = 4096,
    MAX_GROUP_DEPTH = 64,
};

void expressions_deinit(struct expressions *list)
{
    for (size_t i = 0; i < list->count; i++)
        regfree(&list->items[i]);
    free(list->items);
    map_deinit(&list->by_function);
}

/* The place of the ] that closes the list at `at`, or of the last character. */
static const char *end_of_list(const char *at)
{
    at += 1 + (at[1] == '^');
    return (*at ? strchr(at + 1, ']') : NULL) ?: at + strlen(at) - 1;
}

/* regcomp() writes every repeat out, so nested ones multiply. Reads to the end of a group. */
static double written_out_size(const char **at, int depth)
{
    double size = 0, last = 0;

    for (; **at && (**at != ')' || !depth) && size <= MAX_EXPRESSION; *at += !!**at) {
        if (**at == '{' || **at == '+') {
            size_t length = **at == '{' ? strspn(*at + 1, "0123456789,") : 0;
            const char *comma = memchr(*at, ',', length);
            double copies = !length ? 2 : strtod((comma ?: *at) + 1, NULL) + ((*at)[length] == ',');

            size += last * MAX(copies - 1, 0);
            last *= MAX(copies, 1);
            *at += length + ((*at)[length + 1] == '}');
        } else if (**at == '(') {
            ++*at;
            size += last = depth < MAX_GROUP_DEPTH ? 1 + written_out_size(at, depth + 1) : INFINITY;
        } else if (!strchr("*?", **at)) {
            *at = **at == '[' ? end_of_list(*at) : *at + (**at == '\\' && (*at)[1]);
            size += last = 1;
        }
    }
    return size;
}

int expressions_init(struct expressions *list, const char *option, struct text_list texts,
                     struct error *err)
{
    list->items = xcalloc(texts.count, sizeof(*list->items));
    for (list->count = 0; list->count < texts.count; list->count++) {
        const char *text = texts.items[list->count];

        if (written_out_size(&(const char *){text}, 0) > MAX_EXPRESSION)
            return fail(err,
                        "%s takes up to %d characters once its repeats are written out, in groups "
                        "up to %d deep; use * for a long repeat, or give the option several times",
                        option, MAX_EXPRESSION, MAX_GROUP_DEPTH);
        int status = regcomp(&list->items[list->count], text, REG_EXTENDED | REG_NOSUB);
        char reason[128];

        if (!status)
            continue;
        regerror(status, &list->items[list->count], reason, sizeof(reason));
        return fail(err,
                    "%s '%s' is not a regular expression: %s; put \\ before a literal ( [ * or +",
                    option, text, reason);
    }
    return 0;
}

bool expressions_match(const struct expressions *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (regexec(&list->items[i], name, 0, NULL, 0) == 0)
            return true;
    return false;
}

int expressions_check(const char *option, struct text_list texts, struct error *err)
{
    CLEANUP(expressions_deinit) struct expressions list = {0};

    return expressions_init(&list, option, texts, err);
}

bool expressions_match_frame(struct expressions *list, const struct profile *profile,
                             const struct profile_location *location, uint32_t index)
{
    text_id function = location_frame(profile, location, index).function;
    bool added;

    if (!list->count)
        return false;
    if (!function) {
        AUTO_FREE char *start = location_function(profile, location, index);
        AUTO_FREE char *call = location_function_or_call(profile, location, index);

        return expressions_match(list, start) || expressions_match(list, call);
    }
    uint64_t *matches = map_insert(&list->by_function, function, &added);

    if (added)
        *matches = expressions_match(list, profile_text(profile, function));
    return *matches;
}
