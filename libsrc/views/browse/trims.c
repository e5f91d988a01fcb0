#include "views/browse/trims.h"

#include "views/model/expressions.h"

void trims_init(struct trims *trims, const struct view_options *options)
{
    *trims = (struct trims){0};
    for (size_t i = 0; i < options->from.count; i++) {
        AUTO_FREE char *either = xasprintf("%s%s%s", i ? vec_last(&trims->list)->text : "",
                                           i ? "|" : "", options->from.items[i]);

        trims_undo(trims);
        trims_add(trims, FUNCTION_IS_ROOT, either, false);
    }
    for (size_t i = 0; i < options->skip.count; i++)
        trims_add(trims, FUNCTION_IS_SKIPPED, options->skip.items[i], false);
}

void trims_deinit(struct trims *trims)
{
    while (trims_undo(trims))
        continue;
    vec_deinit(&trims->list);
    vec_deinit(&trims->marks);
}

void trims_add(struct trims *trims, enum function_mark mark, const char *text, bool is_name)
{
    vec_push(&trims->list, {mark, xstrdup(text), is_name, NULL, NULL});
}

bool trims_undo(struct trims *trims)
{
    if (!trims->list.count)
        return false;
    free(vec_last(&trims->list)->text);
    free(vec_last(&trims->list)->matches);
    trims->list.count--;
    return true;
}

const struct trim_rule *trims_root(const struct trims *trims)
{
    const struct trim_rule *root = NULL;

    vec_each (rule, &trims->list)
        root = rule->mark == FUNCTION_IS_ROOT ? rule : root;
    return root;
}

static void match_functions(struct trim_rule *rule, const struct kind_catalog *catalog)
{
    CLEANUP(expressions_deinit) struct expressions expression = {0};
    struct text_list text = {(const char *const[]){rule->text}, !rule->is_name};
    AUTO_VEC VEC(char) name = {0};
    struct error ignored;

    free(rule->matches);
    rule->matches = xcalloc(catalog->functions.count, sizeof(*rule->matches));
    rule->matched = catalog;
    expressions_init(&expression, "", text, &ignored);
    for (size_t i = 0; i < catalog->functions.count; i++) {
        const struct catalog_function *function = &catalog->functions.items[i];

        name.count = 0;
        memcpy(vec_grow(&name, function->name_length + 1), function->name, function->name_length);
        rule->matches[i] = rule->is_name ? strcmp(name.items, rule->text) == 0
                                         : expressions_match(&expression, name.items);
    }
}

void trims_forget_catalog(struct trims *trims)
{
    vec_each (rule, &trims->list)
        rule->matched = NULL;
}

const uint8_t *trims_marks(struct trims *trims, const struct kind_catalog *catalog)
{
    trims->marks.count = 0;
    uint8_t *marks = vec_grow(&trims->marks, catalog->functions.count);

    vec_each (rule, &trims->list) {
        if (rule->mark == FUNCTION_IS_ROOT && rule != trims_root(trims))
            continue;
        if (rule->matched != catalog)
            match_functions(rule, catalog);
        for (size_t i = 0; i < catalog->functions.count; i++)
            marks[i] |= rule->matches[i] ? rule->mark : 0;
    }
    return marks;
}
