#include <inttypes.h>

#include "base/text.h"
#include "pprof.pb-c.h"
#include "profile/file/pprof.h"
#include "profile/file/vocabulary.h"
#include "profile/location.h"

struct writing {
    struct record_writer *writer;
    const struct profile *profile;
    struct pool strings;
    uint32_t *string_of;  /* for each of the profile's texts; 0 until it is needed */
    struct map functions; /* name and file to id */
    uint64_t label_keys[LABEL_COUNT], bytes_unit;
    VEC(uint64_t) location_ids;
    enum pprof_form form;

    /* Each sample has a value of each type for each kind from `first_kind` to `last_kind`. */
    enum memory_kind first_kind, last_kind;
    struct sample_type types[SAMPLE_TYPES];
    size_t type_count;
};

/* Readers insist on UTF-8, and print what they find. */
static uint64_t add_string(struct writing *writing, const char *text)
{
    AUTO_FREE char *safe = text_safe(text);

    return pool_add_text(&writing->strings, safe);
}

static uint64_t add_text(struct writing *writing, text_id id)
{
    if (id && !writing->string_of[id])
        writing->string_of[id] = add_string(writing, profile_text(writing->profile, id));
    return writing->string_of[id];
}

static void write_value_type(struct writing *writing, enum field field, const char *name,
                             const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

    type.type = add_string(writing, name);
    type.unit = add_string(writing, unit);
    record_write_message(writing->writer, field, &type.base);
}

/* pprof merges only files with the same types, so these do not follow from what was allocated. */
static void write_sample_types(struct writing *writing)
{
    uint32_t kinds = writing->profile->kinds;
    bool is_kernel = kinds >> KIND_SLAB;
    size_t count = is_kernel ? SAMPLE_TYPES : PROCESS_SAMPLE_TYPES;

    writing->first_kind = is_kernel ? KIND_SLAB : KIND_HEAP;
    writing->last_kind = is_kernel ? KIND_PERCPU : KIND_MMAP;
    if (writing->form != PPROF_WHOLE) {
        writing->last_kind = writing->first_kind;
        count = GO_SAMPLE_TYPES;
    }
    for (size_t i = 0; i < count; i++) {
        struct sample_type type = sample_type_at(i);

        if (!(type.supply & writing->profile->lacks & LACKS_LATER_METRICS))
            writing->types[writing->type_count++] = type;
    }
    for (enum memory_kind kind = writing->first_kind; kind <= writing->last_kind; kind++) {
        for (size_t i = 0; i < writing->type_count; i++) {
            AUTO_FREE char *name =
                xasprintf("%s%s", sample_type_prefixes[kind], writing->types[i].name);

            write_value_type(writing, FIELD_SAMPLE_TYPE, name, writing->types[i].unit);
        }
    }
}

static void write_mappings(struct writing *writing)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;

    mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlined = true;
    vec_each (module, &writing->profile->modules) {
        mapping.id++;
        mapping.start = module->start;
        mapping.end = module->end;
        mapping.file_offset = module->file_offset;
        mapping.path = add_text(writing, module->path);
        mapping.build_id = add_text(writing, module->build_id);
        record_write_message(writing->writer, FIELD_MAPPING, &mapping.base);
    }
}

static uint64_t add_function(struct writing *writing, uint64_t name, uint64_t file)
{
    bool added;
    uint64_t *id = map_insert(&writing->functions, name << 32 | file, &added);
    Pprof__Function function = PPROF__FUNCTION__INIT;

    if (added) {
        function.id = *id = writing->functions.count;
        function.name = name;
        function.file = file;
        record_write_message(writing->writer, FIELD_FUNCTION, &function.base);
    }
    return *id;
}

/* A frame with no name would be one with all the others in its module. */
static uint64_t add_name(struct writing *writing, const struct profile_location *location,
                         uint32_t index)
{
    text_id function = location_frame(writing->profile, location, index).function;

    if (function)
        return add_text(writing, function);
    AUTO_FREE char *name = location_function(writing->profile, location, index);

    return add_string(writing, name);
}

static void write_location(struct writing *writing, const struct profile_location *location)
{
    const struct profile *profile = writing->profile;
    size_t count = location_frame_count(location);
    AUTO_FREE Pprof__Line *lines = xcalloc(count, sizeof(*lines));
    AUTO_FREE Pprof__Line **pointers = xcalloc(count, sizeof(*pointers));
    Pprof__Location message = PPROF__LOCATION__INIT;

    for (size_t i = 0; i < count; i++) {
        struct profile_frame frame = location_frame(profile, location, i);

        pointers[i] = &lines[i];
        pprof__line__init(&lines[i]);
        lines[i].function =
            add_function(writing, add_name(writing, location, i), add_text(writing, frame.file));
        lines[i].line = frame.line;
    }
    message.id = location - profile->locations.items + 1;
    message.mapping = location->module + 1;
    message.address = location->address;
    message.lines = pointers;
    message.n_lines = count;
    record_write_message(writing->writer, FIELD_LOCATION, &message.base);
}

static uint64_t root_location_id(const struct writing *writing, enum stack_root root)
{
    return writing->profile->locations.count + root;
}

static void write_root_location(struct writing *writing, enum stack_root root)
{
    Pprof__Location message = PPROF__LOCATION__INIT;
    Pprof__Line line = PPROF__LINE__INIT, *pointer = &line;

    line.function = add_function(writing, add_string(writing, stack_root_names[root]), 0);
    message.id = root_location_id(writing, root);
    message.lines = &pointer;
    message.n_lines = 1;
    record_write_message(writing->writer, FIELD_LOCATION, &message.base);
}

/* Texts are left as the profile's ids. A label that is 0 is not written. */
static void find_labels(uint64_t *labels, const struct profile *profile,
                        const struct profile_sample *sample)
{
    const struct profile_stack *stack = &profile->stacks.items[sample->stack];

    labels[LABEL_HOST] = profile->host;
    labels[LABEL_SERVICE] = profile->service;
    labels[LABEL_PROCESS] = profile->processes.items[stack->process].name;
    labels[LABEL_PID] = profile->processes.items[stack->process].pid;
    labels[LABEL_CACHE] = stack->cache;
    labels[LABEL_GFP] = stack->gfp;
    labels[LABEL_MIGRATE_TYPE] = stack->migrate_type;
    labels[LABEL_ORDER] = stack->order;
    if (sample->min_size == sample->max_size) {
        labels[LABEL_BYTES] = sample->min_size;
    } else {
        labels[LABEL_MIN_BYTES] = sample->min_size;
        labels[LABEL_MAX_BYTES] = sample->max_size;
    }
    if (sample->type) {
        const struct profile_type *type = &profile->types.items[sample->type - 1];

        labels[LABEL_TYPE] = type->name;
        labels[LABEL_TYPE_WRAPPER] = type->wrapper;
        labels[LABEL_TYPE_EVIDENCE] = type->evidence;
        labels[LABEL_TYPE_SIZE] = type->size;
        labels[LABEL_TYPE_STRIDE] = type->stride;
        labels[LABEL_TYPE_HEADER] = type->header;
    }
}

/* `message` has room for every label. */
static void add_labels(struct writing *writing, Pprof__Sample *message, Pprof__Label *labels,
                       const struct profile_sample *sample)
{
    uint64_t values[LABEL_COUNT] = {0};

    find_labels(values, writing->profile, sample);
    for (enum label key = 0; key < LABEL_COUNT; key++) {
        if (!values[key])
            continue;
        Pprof__Label *label = message->labels[message->n_labels++] = &labels[key];

        pprof__label__init(label);
        label->key = writing->label_keys[key];
        label->unit = key >= FIRST_SIZE_LABEL ? writing->bytes_unit : 0;
        if (key < FIRST_NUMBER_LABEL)
            label->text = add_text(writing, values[key]);
        else
            label->number = values[key];
    }
}

static void write_sample(struct writing *writing, const struct profile_sample *sample)
{
    const struct profile *profile = writing->profile;
    const struct profile_stack *stack = &profile->stacks.items[sample->stack];
    Pprof__Sample message = PPROF__SAMPLE__INIT;
    Pprof__Label labels[LABEL_COUNT], *label_pointers[LABEL_COUNT];
    int64_t values[KIND_COUNT * SAMPLE_TYPES];
    struct metrics metrics = sample->metrics;

    writing->location_ids.count = 0;
    uint64_t *ids = vec_grow(&writing->location_ids, stack->depth - stack->allocator_depth);

    for (uint32_t level = stack->allocator_depth; level < stack->depth; level++)
        *ids++ = profile->stack_locations.items[stack->first + level] + 1ULL;
    if (stack->root != ROOT_WHOLE)
        vec_push(&writing->location_ids, root_location_id(writing, stack->root));
    message.locations = writing->location_ids.items;
    message.n_locations = writing->location_ids.count;

    message.values = values;
    for (enum memory_kind kind = writing->first_kind; kind <= writing->last_kind; kind++)
        for (size_t i = 0; i < writing->type_count; i++)
            values[message.n_values++] =
                kind == stack->kind ? *sample_type_value(&writing->types[i], &metrics) : 0;

    message.labels = label_pointers;
    if (writing->form == PPROF_WHOLE)
        add_labels(writing, &message, labels, sample);
    record_write_message(writing->writer, FIELD_SAMPLE, &message.base);
}

/* Takes the text. */
static void write_comment(struct writing *writing, char *text)
{
    record_write_number(writing->writer, FIELD_COMMENT, add_string(writing, text));
    free(text);
}

static void write_circumstances(struct writing *writing)
{
    const struct profile *profile = writing->profile;
    struct record_writer *writer = writing->writer;
    const char *shown = profile->lacks & LACKS_LIVE || writing->form == PPROF_AS_GO_ALLOCS
                            ? "alloc_space"
                            : "inuse_space";

    record_write_number(writer, FIELD_TIME, profile->start_unix_ns);
    record_write_number(writer, FIELD_DURATION, profile->duration_ns);
    write_value_type(writing, FIELD_PERIOD_TYPE, "space", "bytes");
    record_write_number(writer, FIELD_PERIOD, profile->sample_bytes ?: 1);
    record_write_number(writer, FIELD_DEFAULT_TYPE, add_string(writing, shown));
    /* As in our views, a stack ends at the caller of new. */
    record_write_number(writer, FIELD_DROP_FRAMES, add_string(writing, "operator new(\\[\\])?"));

    write_comment(writing, note_compose(profile));
    if (profile->command)
        write_comment(writing, xasprintf("Command: %s", profile_text(profile, profile->command)));
    if (profile->sample_every > 1)
        write_comment(writing, xasprintf("Warning: only one allocation in %" PRIu64 " is counted",
                                         profile->sample_every));
    vec_each (loss, &profile->losses) {
        AUTO_FREE char *count = xasprintf("%" PRId64, loss->count);
        AUTO_FREE char *line = loss_describe(count, profile_text(profile, loss->what), "");

        write_comment(writing, xasprintf("Warning: %s", line));
    }
}

void pprof_write(struct record_writer *writer, const struct profile *profile, enum pprof_form form)
{
    AUTO_FREE uint32_t *string_of = xcalloc(pool_count(&profile->strings), sizeof(*string_of));
    struct writing writing = {
        .writer = writer, .profile = profile, .string_of = string_of, .form = form};

    add_string(&writing, "");
    writing.bytes_unit = add_string(&writing, "bytes");
    for (enum label key = 0; key < LABEL_COUNT; key++)
        writing.label_keys[key] = add_string(&writing, label_names[key]);

    write_sample_types(&writing);
    write_circumstances(&writing);
    write_mappings(&writing);
    /* Records that share their frames in the profile do not here, so this part can be vast. */
    vec_each (location, &profile->locations)
        if (!record_writer_is_full(writer))
            write_location(&writing, location);
    for (enum stack_root root = ROOT_TRUNCATED; root < ROOT_COUNT; root++)
        write_root_location(&writing, root);
    vec_each (sample, &profile->samples)
        if (!record_writer_is_full(writer))
            write_sample(&writing, sample);
    for (uint32_t id = 0; id < pool_count(&writing.strings); id++)
        record_write_text(writer, FIELD_STRING, pool_text(&writing.strings, id));

    pool_deinit(&writing.strings);
    map_deinit(&writing.functions);
    vec_deinit(&writing.location_ids);
}
