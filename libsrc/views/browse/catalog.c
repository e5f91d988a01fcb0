#include "views/browse/catalog.h"

#include "base/text.h"
#include "views/model/filter.h"

static uint32_t add_function(struct kind_catalog *catalog, const char *name, size_t length)
{
    uint32_t id = pool_add(&catalog->names, name, length, NULL);
    uint64_t key = 0;

    for (size_t i = 0; i < length; i++)
        key = hash_number(key + (unsigned char)name[i]);
    vec_push(&catalog->functions, {pool_text(&catalog->names, id), "", length, key, false, false});
    return catalog->functions.count - 1;
}

static const char *keep(struct kind_catalog *catalog, const char *text)
{
    return pool_text(&catalog->names, pool_add_text(&catalog->names, text));
}

/* With `by_line`, each line of a function is a row of its own. */
static void list_frames(struct kind_catalog *catalog, const struct stack_set *set, bool by_line)
{
    const char *const fixed[] = {"[self]", trim_placeholder(&(struct view_options){.own = true}),
                                 trim_placeholder(&(struct view_options){0})};
    struct map function_of_name = {0};

    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
        add_function(catalog, fixed[i], strlen(fixed[i]));
    vec_each (frame, &set->frames) {
        const char *place = frame->name + frame->function_length;
        AUTO_FREE char *name =
            xasprintf("%.*s%s%s", (int)frame->function_length, frame->name,
                      by_line && *place ? " " : "", by_line && *place ? base_name(place + 1) : "");
        bool is_own = map_find(&set->own_frames, frame - set->frames.items), added;
        uint64_t *id = map_insert(&function_of_name, (uintptr_t)keep(catalog, name), &added);

        if (added)
            *id = add_function(catalog, name, strlen(name));
        struct catalog_function *function = &catalog->functions.items[*id];

        function->module = keep(catalog, frame->module);
        function->name_length = frame->function_length;
        function->is_code = frame->role == FRAME_FUNCTION;
        function->is_own |= is_own;
        vec_push(&catalog->frames, {*id, is_own, keep(catalog, place + !!*place)});
    }
    map_deinit(&function_of_name);
}

/* In the set's order, so that the stacks of a node are read from front to back. */
static void list_calls(struct kind_catalog *catalog, const struct stack_set *set)
{
    catalog->stack_count = set->stacks.count;
    catalog->calls = xcalloc(set->calls.count, sizeof(*catalog->calls));
    catalog->first_call = xcalloc(set->stacks.count + 1, sizeof(*catalog->first_call));
    uint32_t *first = catalog->first_call;

    vec_each (stack, &set->stacks) {
        memcpy(catalog->calls + *first, stack->calls, stack->depth * sizeof(*stack->calls));
        first[1] = first[0] + stack->depth;
        first++;
    }
}

/* `known` saves making a label for each sample. */
static uint32_t type_number(struct kind_catalog *catalog, const struct profile_sample *sample,
                            struct map *known)
{
    const struct profile *profile = catalog->selection->profile;
    struct profile_type type = sample_type(profile, sample);
    bool added;
    uint64_t *id = map_insert(known, (uint64_t)type.name << 32 | type.wrapper, &added);

    if (added) {
        AUTO_FREE char *label = type_label(profile, &type), *safe = text_safe(label);

        *id = pool_add_text(&catalog->types, safe);
    }
    return *id;
}

static void fill_piece(struct kind_catalog *catalog, uint32_t piece,
                       const struct profile_sample *sample, struct map *known_types)
{
    struct metrics metrics = selection_metrics(catalog->selection, sample);
    struct size_range sizes = sample_sizes(catalog->selection->profile, sample, metrics.alloc);

    catalog->pieces[piece] =
        (struct catalog_piece){pool_add(&catalog->sizes, &sizes, sizeof(sizes), NULL),
                               type_number(catalog, sample, known_types)};
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (catalog->values[metric])
            catalog->values[metric][piece] = metric_value(metric, &metrics);
}

static void list_pieces(struct kind_catalog *catalog, const struct stack_set *set)
{
    const struct profile *profile = set->selection->profile;
    uint32_t *first = catalog->first_piece = xcalloc(set->stacks.count + 1, sizeof(*first));
    struct map known_types = {0};

    /* Each entry counts up to where its pieces end, and then down to where they begin. */
    vec_each (sample, &profile->samples)
        if (set->stack_of[sample->stack] != NO_STACK)
            first[set->stack_of[sample->stack]]++;
    for (size_t i = 0; i < set->stacks.count; i++)
        first[i + 1] += first[i];
    catalog->pieces = xcalloc(first[set->stacks.count], sizeof(*catalog->pieces));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (profile_has_metric(profile, metric) &&
            (!catalog->selection->live || metric_is_live(metric)))
            catalog->values[metric] = xcalloc(first[set->stacks.count], sizeof(int64_t));
    vec_each (sample, &profile->samples)
        if (set->stack_of[sample->stack] != NO_STACK)
            fill_piece(catalog, --first[set->stack_of[sample->stack]], sample, &known_types);
    map_deinit(&known_types);
}

static void kind_catalog_destroy(struct kind_catalog *catalog)
{
    if (!catalog)
        return;
    vec_deinit(&catalog->functions);
    vec_deinit(&catalog->frames);
    free(catalog->calls);
    free(catalog->first_call);
    free(catalog->first_piece);
    free(catalog->pieces);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        free(catalog->values[metric]);
    pool_deinit(&catalog->sizes);
    pool_deinit(&catalog->types);
    pool_deinit(&catalog->names);
    selection_destroy(catalog->selection);
    summary_deinit(&catalog->summary);
    free(catalog);
}

static struct kind_catalog *kind_catalog_create(const struct profile *profile,
                                                const struct view_options *options,
                                                enum memory_kind kind, struct error *err)
{
    struct kind_catalog *catalog = xcalloc(1, sizeof(*catalog));

    catalog->options = *options;
    catalog->options.has_kind = true;
    catalog->options.kind = kind;
    catalog->options.from.count = catalog->options.skip.count = 0;
    catalog->options.own = false;
    catalog->selection = selection_create(profile, &catalog->options, err);
    if (!catalog->selection) {
        kind_catalog_destroy(catalog);
        return NULL;
    }
    catalog->options.lines = true;
    AUTO_STACK_SET struct stack_set *set = stack_set_create(
        catalog->selection, STACKS_ANY_METRIC | STACKS_JUDGE_OWN | STACKS_CALL_PLACES);

    list_frames(catalog, set, options->lines);
    list_calls(catalog, set);
    list_pieces(catalog, set);
    catalog->summary = summary_of(catalog->selection);
    return catalog;
}

struct catalog *catalog_create(const struct profile *profile, const struct view_options *options,
                               struct error *err)
{
    struct catalog *catalog = xcalloc(1, sizeof(*catalog));
    /* A kind that was asked for and not traced fails, with the reason. */
    uint32_t kinds =
        profile->kinds | 1U << (options->has_kind ? options->kind : profile_first_kind(profile));

    catalog->profile = profile;
    for (enum memory_kind kind = 0; kind < KIND_COUNT; kind++) {
        if (!(kinds & 1U << kind))
            continue;
        catalog->kinds[kind] = kind_catalog_create(profile, options, kind, err);
        if (!catalog->kinds[kind]) {
            catalog_destroy(catalog);
            return NULL;
        }
    }
    return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
    for (enum memory_kind kind = 0; catalog && kind < KIND_COUNT; kind++)
        kind_catalog_destroy(catalog->kinds[kind]);
    free(catalog);
}

const struct summary *catalog_summary(struct kind_catalog *catalog, enum metric metric)
{
    struct view_options *options = &catalog->options;

    /* Only the margin of sampling and the amounts that filters left out follow the metric. */
    if (metric != options->metric && (catalog->selection->profile->sample_bytes ||
                                      filter_is_asked(options) || options->processes.count)) {
        options->metric = metric;
        summary_deinit(&catalog->summary);
        catalog->summary = summary_of(catalog->selection);
    }
    return &catalog->summary;
}

struct amount_columns catalog_columns(const struct kind_catalog *catalog, enum metric metric)
{
    enum metric first = metric_first(metric), last = metric_last(metric);

    return (struct amount_columns){metric_is_bytes(first) ? catalog->values[first] : NULL,
                                   metric_is_bytes(last) ? NULL : catalog->values[last]};
}
