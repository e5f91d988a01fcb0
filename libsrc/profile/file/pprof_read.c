#include "pprof.pb-c.h"
#include "profile/file/pprof.h"
#include "profile/file/schema.h"
#include "profile/file/vocabulary.h"

/* A shelf keeps one field's records until the whole file is read, since fields come in any order.
 */
struct shelf {
    VEC(uint8_t) bytes;
    VEC(uint32_t) ends;
};

struct value_meaning {
    struct sample_type type; /* without a name if we have no use for the value */
    enum memory_kind kind;
    bool is_part; /* Java's allocations inside and outside of TLABs add up to the metric */
};

struct reading {
    struct profile *profile;
    struct shelf shelves[FIELD_PERIOD_TYPE + 1];
    VEC(text_id) texts; /* for each of the file's strings */
    VEC(uint64_t) comments;
    uint64_t period;
    bool bad_text; /* an index into the strings was out of range */

    VEC(struct value_meaning) meanings;
    bool has_requested;
    text_id label_keys[LABEL_COUNT], root_texts[ROOT_COUNT];
    struct map modules, locations; /* id to index */
    struct map functions;          /* id to name and file */
    struct pool processes, types;  /* each as the profile has it, to find the equal ones */
};

static void reading_deinit(struct reading *reading)
{
    for (size_t i = 0; i < ARRAY_SIZE(reading->shelves); i++) {
        vec_deinit(&reading->shelves[i].bytes);
        vec_deinit(&reading->shelves[i].ends);
    }
    vec_deinit(&reading->texts);
    vec_deinit(&reading->comments);
    vec_deinit(&reading->meanings);
    map_deinit(&reading->modules);
    map_deinit(&reading->locations);
    map_deinit(&reading->functions);
    pool_deinit(&reading->processes);
    pool_deinit(&reading->types);
}

static void shelve(struct reading *reading, struct record record)
{
    struct profile *profile = reading->profile;

    if ((record.field <= FIELD_FUNCTION || record.field == FIELD_PERIOD_TYPE) && record.bytes) {
        struct shelf *shelf = &reading->shelves[record.field];

        memcpy(vec_grow(&shelf->bytes, record.size), record.bytes, record.size);
        vec_push(&shelf->ends, shelf->bytes.count);
    } else if (record.field == FIELD_STRING && record.bytes) {
        size_t length = strnlen((const char *)record.bytes, record.size);

        vec_push(&reading->texts, pool_add(&profile->strings, record.bytes, length, NULL));
    } else if (record.field == FIELD_COMMENT) {
        if (!record.bytes)
            vec_push(&reading->comments, record.number);
        while (reading->comments.count < MAX_PPROF_RECORDS &&
               record_take_number(&record, &record.number))
            vec_push(&reading->comments, record.number);
    } else if (record.field == FIELD_TIME) {
        profile->start_unix_ns = record.number;
    } else if (record.field == FIELD_DURATION) {
        profile->duration_ns = record.number;
    } else if (record.field == FIELD_PERIOD) {
        reading->period = record.number;
    }
}

static text_id text_of(struct reading *reading, uint64_t index)
{
    reading->bad_text |= index >= reading->texts.count;
    return index < reading->texts.count ? reading->texts.items[index] : 0;
}

static const char *string_of(struct reading *reading, uint64_t index)
{
    return profile_text(reading->profile, text_of(reading, index));
}

static bool take_sample_type(struct reading *reading, const void *message)
{
    const Pprof__ValueType *type = message;
    struct value_meaning meaning;

    meaning.type = sample_type_find(string_of(reading, type->type), string_of(reading, type->unit),
                                    &meaning.kind);
    meaning.is_part = strstr(string_of(reading, type->type), "_tlab_");
    vec_push(&reading->meanings, meaning);
    return true;
}

/* A file that has CPU time beside its allocations gives the period of that. */
static bool take_period_type(struct reading *reading, const void *message)
{
    const char *unit = string_of(reading, ((const Pprof__ValueType *)message)->unit);

    if (*unit && strcmp(unit, "bytes") != 0)
        reading->profile->sample_bytes = 0;
    return true;
}

static bool take_mapping(struct reading *reading, const void *message)
{
    const Pprof__Mapping *mapping = message;
    struct profile *profile = reading->profile;

    *map_insert(&reading->modules, mapping->id, NULL) = profile->modules.count;
    vec_push(&profile->modules,
             {.origin = profile->kinds >> KIND_SLAB && (int64_t)mapping->start < 0 ? MODULE_KERNEL
                                                                                   : MODULE_FILE,
              .path = text_of(reading, mapping->path),
              .build_id = text_of(reading, mapping->build_id),
              .start = mapping->start,
              .end = mapping->end,
              .file_offset = mapping->file_offset});
    return true;
}

static bool take_function(struct reading *reading, const void *message)
{
    const Pprof__Function *function = message;
    uint64_t name = text_of(reading, function->name) ?: text_of(reading, function->symbol);

    *map_insert(&reading->functions, function->id, NULL) =
        name << 32 | text_of(reading, function->file);
    return true;
}

/* pprof takes an id that names no mapping for none at all, and so do we. */
static uint32_t module_of(struct reading *reading, uint64_t id)
{
    struct profile *profile = reading->profile;
    bool added;
    uint64_t *index =
        map_insert(&reading->modules, map_find(&reading->modules, id) ? id : 0, &added);

    if (added) {
        *index = profile->modules.count;
        vec_push(&profile->modules,
                 {.origin = MODULE_ANONYMOUS, .path = profile_intern(profile, "[unknown]")});
    }
    return *index;
}

static bool take_location(struct reading *reading, const void *message)
{
    const Pprof__Location *source = message;
    struct profile *profile = reading->profile;
    struct profile_location location = {.module = module_of(reading, source->mapping),
                                        .address = source->address,
                                        .first_frame = profile->frames.count,
                                        .frame_count = source->n_lines};
    const struct profile_module *module = &profile->modules.items[location.module];

    location.module_address = source->address - module->start + module->file_offset;
    for (size_t i = 0; i < source->n_lines; i++) {
        const uint64_t *function = map_find(&reading->functions, source->lines[i]->function);

        if (!function)
            return false;
        location.symbol = *function >> 32;
        vec_push(&profile->frames, {.function = location.symbol,
                                    .file = (text_id)*function,
                                    .line = source->lines[i]->line});
    }
    *map_insert(&reading->locations, source->id, NULL) = profile->locations.count;
    vec_push(&profile->locations, location);
    return true;
}

/* Texts become the profile's ids. */
static void read_labels(struct reading *reading, const Pprof__Sample *sample, uint64_t *labels)
{
    for (size_t i = 0; i < sample->n_labels; i++) {
        const Pprof__Label *label = sample->labels[i];
        text_id name = text_of(reading, label->key);

        for (enum label key = 0; key < LABEL_COUNT; key++)
            if (reading->label_keys[key] == name)
                labels[key] = key < FIRST_NUMBER_LABEL ? text_of(reading, label->text)
                                                       : (uint64_t)label->number;
    }
}

static uint32_t process_of(struct reading *reading, const uint64_t *labels)
{
    struct profile_process process = {labels[LABEL_PID], labels[LABEL_PROCESS]};
    bool added;
    uint32_t index = pool_add(&reading->processes, &process, sizeof(process), &added);

    if (added)
        vec_push(&reading->profile->processes, process);
    return index;
}

static uint32_t type_of(struct reading *reading, const uint64_t *labels)
{
    const uint64_t key[] = {labels[LABEL_TYPE],          labels[LABEL_TYPE_WRAPPER],
                            labels[LABEL_TYPE_EVIDENCE], labels[LABEL_TYPE_SIZE],
                            labels[LABEL_TYPE_STRIDE],   labels[LABEL_TYPE_HEADER]};
    bool added;

    if (!labels[LABEL_TYPE] || !labels[LABEL_TYPE_STRIDE])
        return 0;
    uint32_t index = pool_add(&reading->types, key, sizeof(key), &added);

    if (added)
        vec_push(&reading->profile->types, {key[0], key[1], key[2], key[3], key[4], key[5], 0, 0});
    return index + 1;
}

static bool read_calls(struct reading *reading, const Pprof__Sample *sample,
                       struct profile_stack *stack)
{
    struct profile *profile = reading->profile;

    stack->first = profile->stack_locations.count;
    for (size_t i = 0; i < sample->n_locations; i++) {
        const uint64_t *index = map_find(&reading->locations, sample->locations[i]);

        if (!index)
            return false;
        text_id name = profile->locations.items[*index].symbol;

        for (enum stack_root root = ROOT_TRUNCATED; root < ROOT_COUNT; root++)
            if (i + 1 == sample->n_locations && name == reading->root_texts[root])
                stack->root = root;
        if (stack->root == ROOT_WHOLE)
            vec_push(&profile->stack_locations, *index);
    }
    stack->depth = profile->stack_locations.count - stack->first;
    if (!stack->depth && stack->root != ROOT_UNTRACED)
        stack->root = ROOT_LOST;
    return true;
}

/* The one name that all the samples have, or else `several`. */
static void agree(struct profile *profile, text_id *name, text_id more, const char *several)
{
    if (more && *name != more)
        *name = *name ? profile_intern(profile, several) : more;
}

static bool add_sample(struct reading *reading, const Pprof__Sample *source, enum memory_kind kind,
                       struct metrics metrics)
{
    struct profile *profile = reading->profile;
    uint64_t labels[LABEL_COUNT] = {0};

    read_labels(reading, source, labels);
    struct profile_stack stack = {.kind = kind,
                                  .process = process_of(reading, labels),
                                  .cache = labels[LABEL_CACHE],
                                  .gfp = labels[LABEL_GFP],
                                  .migrate_type = labels[LABEL_MIGRATE_TYPE],
                                  .order = labels[LABEL_ORDER]};
    struct profile_sample sample = {.stack = profile->stacks.count,
                                    .type = type_of(reading, labels),
                                    .min_size = labels[LABEL_BYTES] ?: labels[LABEL_MIN_BYTES],
                                    .max_size = labels[LABEL_BYTES] ?: labels[LABEL_MAX_BYTES],
                                    .metrics = metrics};

    if (!reading->has_requested)
        sample.metrics.requested = metrics.alloc.bytes;
    /* pprof drops a label that is 0, so blocks of no bytes have none. */
    if (!sample.max_size && (metrics.live.bytes || metrics.alloc.bytes || metrics.peak.bytes))
        sample.max_size = INT64_MAX;
    if (sample.max_size && sample.max_size < INT64_MAX)
        profile->lacks &= ~LACKS_SIZES;
    agree(profile, &profile->host, labels[LABEL_HOST], "several hosts");
    agree(profile, &profile->service, labels[LABEL_SERVICE], "several services");
    if (!read_calls(reading, source, &stack))
        return false;
    vec_push(&profile->stacks, stack);
    vec_push(&profile->samples, sample);
    return true;
}

static bool take_sample(struct reading *reading, const void *message)
{
    const Pprof__Sample *sample = message;
    struct metrics metrics[KIND_COUNT] = {0};
    bool has_any[KIND_COUNT] = {0};

    if (sample->n_values != reading->meanings.count)
        return false;
    for (size_t i = 0; i < sample->n_values; i++) {
        const struct value_meaning *meaning = &reading->meanings.items[i];

        if (!meaning->type.name || !sample->values[i])
            continue;
        int64_t *value = sample_type_value(&meaning->type, &metrics[meaning->kind]);

        if (__builtin_add_overflow(meaning->is_part ? *value : 0, sample->values[i], value))
            return false;
        has_any[meaning->kind] = true;
        reading->profile->is_diff |= sample->values[i] < 0;
    }
    for (enum memory_kind kind = 0; kind < KIND_COUNT; kind++) {
        if (has_any[kind] && !add_sample(reading, sample, kind, metrics[kind]))
            return false;
        reading->profile->kinds |= has_any[kind] << kind;
    }
    return true;
}

static int take_all(struct reading *reading, enum field field,
                    const ProtobufCMessageDescriptor *type,
                    bool (*take)(struct reading *reading, const void *message), struct error *err)
{
    const struct shelf *shelf = &reading->shelves[field];
    uint32_t start = 0;

    vec_each (end, &shelf->ends) {
        struct record record = {.bytes = shelf->bytes.items + start, .size = *end - start};
        AUTO_MESSAGE void *message = record_unpack(&record, type);

        if (!message || !take(reading, message) || reading->bad_text)
            return fail(err, "it is not a pprof profile, or a damaged one: a %s is malformed",
                        type->short_name);
        if (stored_check_growth(reading->profile, err) < 0)
            return -1;
        start = *end;
    }
    return 0;
}

/* Works out what the file is a profile of, and what it cannot tell us. */
static int weigh_sample_types(struct reading *reading, struct error *err)
{
    struct profile *profile = reading->profile;
    enum memory_kind plain = KIND_HEAP;
    uint32_t lacks = LACKS_SIZES | LACKS_LIFETIMES | LACKS_OFFSETS;

    for (size_t i = 0; i < SAMPLE_TYPES; i++)
        lacks |= sample_type_at(i).supply;
    vec_each (meaning, &reading->meanings)
        if (meaning->type.name && meaning->kind == KIND_PAGE)
            plain = KIND_SLAB;
    vec_each (meaning, &reading->meanings) {
        if (!meaning->type.name)
            continue;
        if (meaning->kind == KIND_HEAP)
            meaning->kind = plain;
        lacks &= ~meaning->type.supply;
        reading->has_requested |= meaning->type.offset == offsetof(struct metrics, requested);
    }
    profile->lacks |= lacks;
    if ((lacks & LACKS_LIVE) && (lacks & LACKS_ALLOC))
        return fail(err, "it is a pprof profile, but not of memory: it has neither inuse_space nor "
                         "alloc_space");
    profile->kinds = profile->kinds ?: 1U << plain;
    return 0;
}

static int read_comments(struct reading *reading, struct error *err)
{
    AUTO_FREE bool *seen = xcalloc(pool_count(&reading->profile->strings), sizeof(*seen));

    vec_each (comment, &reading->comments) {
        text_id text = text_of(reading, *comment);

        if (!seen[text] && note_apply(reading->profile, string_of(reading, *comment), err) < 0)
            return -1;
        seen[text] = true;
    }
    return 0;
}

int pprof_read(struct profile *profile, struct record_reader *reader, const struct record *first,
               struct error *err)
{
    CLEANUP(reading_deinit) struct reading reading = {.profile = profile};
    struct record record = *first;
    int more = 1;

    profile->lacks = 0;
    reader->max_bytes = MAX_PPROF_BYTES;
    reader->max_count = MAX_PPROF_RECORDS;
    for (; more > 0; more = record_read(reader, &record, err))
        shelve(&reading, record);
    if (more < 0)
        return -1;
    if (!reading.texts.count || reading.texts.items[0] ||
        !reading.shelves[FIELD_SAMPLE_TYPE].ends.count)
        return fail_foreign(err);
    for (enum label key = 0; key < LABEL_COUNT; key++)
        reading.label_keys[key] = profile_intern(profile, label_names[key]);
    for (enum stack_root root = ROOT_TRUNCATED; root < ROOT_COUNT; root++)
        reading.root_texts[root] = profile_intern(profile, stack_root_names[root]);
    profile->sample_bytes = (int64_t)reading.period > 1 ? reading.period : 0;

    if (take_all(&reading, FIELD_SAMPLE_TYPE, &pprof__value_type__descriptor, take_sample_type,
                 err) < 0 ||
        take_all(&reading, FIELD_PERIOD_TYPE, &pprof__value_type__descriptor, take_period_type,
                 err) < 0 ||
        read_comments(&reading, err) < 0 || weigh_sample_types(&reading, err) < 0 ||
        take_all(&reading, FIELD_MAPPING, &pprof__mapping__descriptor, take_mapping, err) < 0 ||
        take_all(&reading, FIELD_FUNCTION, &pprof__function__descriptor, take_function, err) < 0 ||
        take_all(&reading, FIELD_LOCATION, &pprof__location__descriptor, take_location, err) < 0)
        return -1;
    return take_all(&reading, FIELD_SAMPLE, &pprof__sample__descriptor, take_sample, err);
}
