#include "profile/merge.h"

static void forget_source(struct profile_merger *merger)
{
    free(TAKE(merger->texts));
    free(TAKE(merger->locations));
    free(TAKE(merger->modules));
}

void merge_begin(struct profile_merger *merger, const struct profile *from)
{
    forget_source(merger);
    merger->from = from;
    merger->texts = xcalloc(pool_count(&from->strings), sizeof(uint32_t));
    merger->locations = xcalloc(from->locations.count, sizeof(uint32_t));
    merger->modules = xcalloc(from->modules.count, sizeof(uint32_t));
}

void merge_deinit(struct profile_merger *merger)
{
    forget_source(merger);
    for (enum stored_table table = 0; table < STORED_COUNT; table++) {
        pool_deinit(&merger->tables[table].contents);
        vec_deinit(&merger->tables[table].first_of);
    }
    vec_deinit(&merger->key);
    vec_deinit(&merger->stack);
}

text_id merge_text(struct profile_merger *merger, text_id text)
{
    if (!merger->texts[text])
        merger->texts[text] = 1 + profile_intern(merger->to, profile_text(merger->from, text));
    return merger->texts[text] - 1;
}

static uint64_t merged_value(struct profile_merger *merger, const char *row,
                             const struct stored_column *column)
{
    uint64_t value = stored_get(row, column);

    return column->rule == HOLDS_TEXT ? merge_text(merger, value) : value;
}

static void copy_row(struct profile_merger *merger, enum stored_table table, char *to,
                     const char *from)
{
    const struct stored_layout *layout = &stored_layouts[table];

    for (size_t i = 0; i < layout->column_count; i++)
        stored_set(to, &layout->columns[i], merged_value(merger, from, &layout->columns[i]));
}

void merge_head(struct profile_merger *merger)
{
    copy_row(merger, STORED_HEAD, (char *)merger->to, (const char *)merger->from);
}

void merge_append(struct profile_merger *merger, enum stored_table table, const void *row)
{
    copy_row(merger, table, stored_append(merger->to, table), row);
}

/* Finds or adds a run of rows. Their texts are those of `from`, and their indexes those of `to`. */
static uint32_t merge_rows(struct profile_merger *merger, enum stored_table table, const void *rows,
                           size_t count)
{
    const struct stored_layout *layout = &stored_layouts[table];
    struct merged_table *merged = &merger->tables[table];
    bool added;

    if (!count)
        return 0;
    merger->key.count = 0;
    uint64_t *key = vec_grow(&merger->key, count * layout->column_count), *end = key;

    for (size_t row = 0; row < count; row++)
        for (size_t i = 0; i < layout->column_count; i++)
            if (layout->columns[i].rule != HOLDS_AMOUNT)
                *end++ = merged_value(merger, (const char *)rows + row * layout->row_size,
                                      &layout->columns[i]);
    uint32_t id = pool_add(&merged->contents, key, (end - key) * sizeof(*key), &added);

    if (added)
        vec_push(&merged->first_of, stored_rows(merger->to, table).count);
    for (size_t row = 0; added && row < count; row++)
        merge_append(merger, table, (const char *)rows + row * layout->row_size);
    return merged->first_of.items[id];
}

static uint32_t merge_module(struct profile_merger *merger, uint32_t index)
{
    if (merger->modules[index])
        return merger->modules[index] - 1;
    struct profile_module module = merger->from->modules.items[index];
    uint64_t start = module.origin == MODULE_FILE ? module.start : 0;
    size_t known = merger->to->modules.count;

    module.start -= start;
    module.end -= start;
    uint32_t merged = merge_rows(merger, STORED_MODULES, &module, 1);

    /* A file stays where it was first seen. */
    if (merged == known) {
        merger->to->modules.items[merged].start += start;
        merger->to->modules.items[merged].end += start;
    }
    merger->modules[index] = merged + 1;
    return merged;
}

static uint32_t merge_location(struct profile_merger *merger, uint32_t index)
{
    const struct profile *from = merger->from;

    if (merger->locations[index])
        return merger->locations[index] - 1;
    struct profile_location location = from->locations.items[index];

    location.address -= from->modules.items[location.module].start;
    location.module = merge_module(merger, location.module);
    location.address += merger->to->modules.items[location.module].start;
    location.first_frame =
        location.frame_count
            ? merge_rows(merger, STORED_FRAMES, from->frames.items + location.first_frame,
                         location.frame_count)
            : 0;
    merger->locations[index] = merge_rows(merger, STORED_LOCATIONS, &location, 1) + 1;
    return merger->locations[index] - 1;
}

uint32_t merge_process(struct profile_merger *merger, struct profile_process process)
{
    return merge_rows(merger, STORED_PROCESSES, &process, 1);
}

uint32_t merge_stack(struct profile_merger *merger, uint32_t index, uint32_t process)
{
    struct profile_stack stack = merger->from->stacks.items[index];

    merger->stack.count = 0;
    uint32_t *locations = vec_grow(&merger->stack, stack.depth);

    for (uint32_t level = 0; level < stack.depth; level++)
        locations[level] =
            merge_location(merger, merger->from->stack_locations.items[stack.first + level]);
    stack.first = merge_rows(merger, STORED_STACK_LOCATIONS, locations, stack.depth);
    stack.process = process;
    return merge_rows(merger, STORED_STACKS, &stack, 1);
}

static uint32_t merge_type(struct profile_merger *merger, uint32_t index)
{
    struct profile_type type = merger->from->types.items[index];

    type.first_member =
        type.member_count
            ? merge_rows(merger, STORED_MEMBERS, merger->from->members.items + type.first_member,
                         type.member_count)
            : 0;
    return merge_rows(merger, STORED_TYPES, &type, 1);
}

uint32_t merge_sample(struct profile_merger *merger, const struct profile_sample *like)
{
    struct profile_sample sample = {.stack = like->stack,
                                    .type = like->type ? merge_type(merger, like->type - 1) + 1 : 0,
                                    .min_size = like->min_size,
                                    .max_size = like->max_size};

    return merge_rows(merger, STORED_SAMPLES, &sample, 1);
}

uint32_t merge_thread(struct profile_merger *merger, const struct profile_thread *like)
{
    struct profile_thread thread = *like;

    thread.metrics = (struct metrics){0};
    return merge_rows(merger, STORED_THREADS, &thread, 1);
}
