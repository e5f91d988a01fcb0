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

void pieces_add(struct pieces *pieces, const struct piece *piece)
{
    bool added;
    uint64_t *at =
        map_insert(&pieces->by_labels, (uint64_t)piece->size << 32 | piece->type, &added);

    if (added) {
        *at = pieces->list.count;
        vec_push(&pieces->list, *piece);
    } else {
        metrics_add(&pieces->list.items[*at].metrics, &piece->metrics);
    }
}

void pieces_deinit(struct pieces *pieces)
{
    vec_deinit(&pieces->list);
    map_deinit(&pieces->by_labels);
}

static uint32_t add_label(struct html_source *source, const char *text)
{
    AUTO_FREE char *safe = text_safe(text), *label = xasprintf("[%s]", safe);

    return pool_add_text(&source->labels, label);
}

/* Millions of samples have a few hundred labels between them, so each is worded once. */
struct label_cache {
    struct map by_type, by_size;
};

static uint32_t type_of(struct html_source *source, struct label_cache *cache,
                        const struct profile_sample *sample)
{
    const struct profile *profile = source->selection.profile;
    struct profile_type type = sample_type(profile, sample);
    bool added;
    uint64_t *label = map_insert(&cache->by_type, (uint64_t)type.name << 32 | type.wrapper, &added);

    if (added) {
        AUTO_FREE char *name = type.name ? type_label(profile, &type) : NULL;

        *label = add_label(source, name ?: "unknown type");
    }
    return *label;
}

static uint32_t size_of(struct html_source *source, struct label_cache *cache,
                        const struct profile_sample *sample)
{
    struct size_range sizes =
        sample_sizes(source->selection.profile, sample, sample->metrics.alloc);
    bool added;

    if (sizes.max >= INT64_MAX)
        return add_label(source, "any size");
    if (sizes.min != sizes.max)
        return add_label(source, format_size_range(sizes.min, sizes.max).text);
    uint64_t *label = map_insert(&cache->by_size, sizes.min, &added);

    if (added)
        *label = add_label(source, format_size_range(sizes.min, sizes.max).text);
    return *label;
}

/* A counting sort of the samples by their stacks. */
static void list_pieces(struct html_source *source)
{
    const struct profile *profile = source->selection.profile;
    const uint32_t *stack_of = source->set->stack_of;
    size_t count = source->set->stacks.count;
    /* Each stack's start is one place late, until its pieces have moved it on to its end. */
    uint32_t *first = source->first_piece = xcalloc(count + 2, sizeof(*first));
    struct label_cache cache = {0};

    vec_each (sample, &profile->samples)
        if (stack_of[sample->stack] != NO_STACK)
            first[stack_of[sample->stack] + 2]++;
    for (size_t i = 0; i < count; i++)
        first[i + 2] += first[i + 1];
    source->pieces = xcalloc(first[count + 1], sizeof(*source->pieces));
    vec_each (sample, &profile->samples)
        if (stack_of[sample->stack] != NO_STACK)
            source->pieces[first[stack_of[sample->stack] + 1]++] =
                (struct piece){size_of(source, &cache, sample), type_of(source, &cache, sample),
                               selection_metrics(&source->selection, sample)};
    map_deinit(&cache.by_type);
    map_deinit(&cache.by_size);
}

/* In a diff, the two sides of a piece cancel before it is weighed. */
static void merge_pieces(struct html_source *source)
{
    uint32_t *first = source->first_piece, kept = 0;
    size_t count = source->set->stacks.count;

    for (size_t stack = 0; stack < count; stack++) {
        AUTO_PIECES struct pieces merged = {0};

        for (uint32_t i = first[stack]; i < first[stack + 1]; i++)
            pieces_add(&merged, &source->pieces[i]);
        first[stack] = kept;
        vec_each (piece, &merged.list)
            if (!metrics_are_zero(&piece->metrics))
                source->pieces[kept++] = *piece;
    }
    first[count] = kept;
}

static void weigh_pieces(struct html_source *source)
{
    size_t count = source->set->stacks.count;
    const uint32_t *first = source->first_piece;

    for (uint32_t i = 0; i < first[count]; i++)
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            source->scale[metric] += fabs((double)metric_value(metric, &source->pieces[i].metrics));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        source->scale[metric] = 1 / MAX(source->scale[metric], 1);

    double *before = source->importance_before = xcalloc(count + 1, sizeof(*before));

    for (size_t stack = 0; stack < count; stack++) {
        before[stack + 1] = before[stack];
        for (uint32_t i = first[stack]; i < first[stack + 1]; i++)
            before[stack + 1] += html_importance(source, &source->pieces[i].metrics);
    }
}

void html_source_init(struct html_source *source, const struct selection *selection, unsigned flags,
                      bool lines)
{
    *source = (struct html_source){.options = *selection->options, .selection = *selection};
    source->options.lines = lines;
    source->options.sizes = source->options.types = false;
    source->selection.options = &source->options;
    source->set =
        stack_set_create(&source->selection, flags | STACKS_ANY_METRIC | STACKS_JUDGE_OWN |
                                                 (lines ? STACKS_CALL_PLACES : 0));
    source->tree = call_tree_create(source->set);
    source->other_sizes = add_label(source, "folded sizes");
    source->other_types = add_label(source, "folded types");
    list_pieces(source);
    merge_pieces(source);
    weigh_pieces(source);
}

void html_source_deinit(struct html_source *source)
{
    call_tree_destroy(source->tree);
    stack_set_destroy(source->set);
    pool_deinit(&source->labels);
    free(source->pieces);
    free(source->first_piece);
    free(source->importance_before);
}
