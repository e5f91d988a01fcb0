#include "views/web/html_source.h"

#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "views/model/names.h"
#include "views/model/numbers.h"

double html_importance(const struct html_source *source, const struct metrics *metrics)
{
    double sum = 0;

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        sum += fabs((double)metric_value(metric, metrics)) * source->scale[metric];
    return sum;
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;

    return COMPARE(a->stack, b->stack) ?: COMPARE(a->size, b->size) ?: COMPARE(a->type, b->type);
}

void pieces_merge(struct pieces *pieces)
{
    struct piece *items = pieces->list.items;
    size_t kept = 0;

    vec_sort(&pieces->list, compare_pieces);
    for (size_t i = 0; i < pieces->list.count;) {
        struct piece sum = items[i];

        while (++i < pieces->list.count && compare_pieces(&sum, &items[i]) == 0)
            metrics_add(&sum.metrics, &items[i].metrics);
        if (!metrics_are_zero(&sum.metrics))
            items[kept++] = sum;
    }
    pieces->list.count = kept;
}

static uint32_t add_label(struct html_source *source, const char *text)
{
    AUTO_FREE char *safe = text_safe(text), *label = xasprintf("[%s]", safe);

    return pool_add_text(&source->labels, label);
}

static void list_pieces(struct html_source *source)
{
    const struct selection *selection = source->set->selection;
    const struct profile *profile = selection->profile;

    vec_each (sample, &profile->samples) {
        uint32_t stack = source->set->stack_of[sample->stack];

        if (stack == NO_STACK)
            continue;
        struct profile_type type = sample_type(profile, sample);
        AUTO_FREE char *name = type.name ? type_label(profile, &type) : NULL;
        struct number_text size = format_size_range(sample->min_size, sample->max_size);

        vec_push(&source->pieces.list,
                 {stack, add_label(source, sample->max_size < INT64_MAX ? size.text : "any size"),
                  add_label(source, name ?: "unknown type"), selection_metrics(selection, sample)});
    }
    pieces_merge(&source->pieces);
}

static void weigh_pieces(struct html_source *source)
{
    size_t count = source->set->stacks.count;

    vec_each (piece, &source->pieces.list)
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            source->scale[metric] += fabs((double)metric_value(metric, &piece->metrics));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        source->scale[metric] = 1 / MAX(source->scale[metric], 1);

    source->first_piece = xcalloc(count + 1, sizeof(*source->first_piece));
    source->importance_before = xcalloc(count + 1, sizeof(*source->importance_before));
    vec_each (piece, &source->pieces.list) {
        source->first_piece[piece->stack + 1]++;
        source->importance_before[piece->stack + 1] += html_importance(source, &piece->metrics);
    }
    for (size_t i = 0; i < count; i++) {
        source->first_piece[i + 1] += source->first_piece[i];
        source->importance_before[i + 1] += source->importance_before[i];
    }
}

void html_source_init(struct html_source *source, const struct selection *selection, unsigned flags,
                      bool lines)
{
    *source = (struct html_source){.options = *selection->options, .selection = *selection};
    source->options.lines = lines;
    source->options.sizes = source->options.types = false;
    source->selection.options = &source->options;
    source->set = stack_set_create(&source->selection, flags | STACKS_ANY_METRIC);
    source->tree = call_tree_create(source->set);
    source->other_sizes = add_label(source, "folded sizes");
    source->other_types = add_label(source, "folded types");
    list_pieces(source);
    weigh_pieces(source);
}

void html_source_deinit(struct html_source *source)
{
    call_tree_destroy(source->tree);
    stack_set_destroy(source->set);
    pool_deinit(&source->labels);
    vec_deinit(&source->pieces.list);
    free(source->first_piece);
    free(source->importance_before);
}
