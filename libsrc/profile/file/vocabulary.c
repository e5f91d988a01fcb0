#include "profile/file/vocabulary.h"

#include <jansson.h>
#include <stddef.h>
#include <sys/param.h>

#include "base/text.h"
#include "profile/file/native.h"

/* Go's four come first, in its order. */
struct sample_type sample_type_at(size_t index)
{
    static const struct sample_type of_kernel[] = {
        {"requested_space", "bytes", offsetof(struct metrics, requested), 0},
        {"pingpong_objects", "count", offsetof(struct metrics, pingpong), 0},
    };
    static const enum metric first[] = {METRIC_ALLOC_COUNT, METRIC_ALLOC, METRIC_LIVE_COUNT,
                                        METRIC_LIVE,        METRIC_PEAK,  METRIC_PEAK_COUNT};

    if (index >= PROCESS_SAMPLE_TYPES)
        return of_kernel[index - PROCESS_SAMPLE_TYPES];
    const struct metric_info *info =
        &metric_table[index < ARRAY_SIZE(first) ? first[index] : index];

    return (struct sample_type){info->sample_type, info->is_bytes ? "bytes" : "count", info->offset,
                                info->lack | (info->is_bytes ? 0 : LACKS_COUNTS)};
}

const char *const sample_type_prefixes[KIND_COUNT] = {"", "mmap_", "", "page_", "percpu_"};

const char *const label_names[LABEL_COUNT] = {
    "host",      "service",      "process",       "cache",       "gfp",         "migrate_type",
    "type",      "type_wrapper", "type_evidence", "pid",         "order",       "bytes",
    "min_bytes", "max_bytes",    "type_size",     "type_stride", "type_header",
};

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

/* Other tools' names are taken for Go's. Some stand for both counts and bytes, so the unit tells.
 */
static const char *usual_name(const char *name, const char *unit)
{
    /* clang-format off */
    static const char *const live[] = {
        "objects", "space",                                  /* gperftools */
        "inuse-objects", "inuse-space",                      /* Datadog's .NET profiler */
        "heap-space", "heap-live-samples", "heap-live-size", /* and those for Python and Ruby */
        NULL,
    };
    static const char *const allocated[] = {
        "alloc_in_new_tlab_objects", "alloc_in_new_tlab_bytes",   /* Java, through Pyroscope */
        "alloc_outside_tlab_objects", "alloc_outside_tlab_bytes",
        "alloc_sample_objects", "alloc_sample_bytes", "malloc_objects", "malloc_bytes",
        "allocations", "malloc",                                  /* Java, through jfrconv */
        "alloc_samples", "alloc_size",                            /* .NET, through Pyroscope */
        "alloc-samples", "alloc-size", "alloc-space",             /* Datadog's profilers */
        NULL,
    };
    /* clang-format on */
    bool is_bytes = strcmp(unit, "bytes") == 0;

    if (is_among(name, live))
        return is_bytes ? "inuse_space" : "inuse_objects";
    if (is_among(name, allocated))
        return is_bytes ? "alloc_space" : "alloc_objects";
    return name;
}

struct sample_type sample_type_find(const char *name, const char *unit, enum memory_kind *kind)
{
    name = usual_name(name, unit);
    for (*kind = 0; *kind < KIND_COUNT; ++*kind) {
        const char *prefix = sample_type_prefixes[*kind];

        for (size_t i = 0; i < SAMPLE_TYPES && strncmp(name, prefix, strlen(prefix)) == 0; i++) {
            struct sample_type type = sample_type_at(i);

            if (strcmp(name + strlen(prefix), type.name) == 0 && strcmp(unit, type.unit) == 0)
                return type;
        }
    }
    return (struct sample_type){0};
}

static const char note_prefix[] = "#memscope ";

#define NOTE_FORMAT "{s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:b, s:o, s:o}"

static json_t *json_text(const struct profile *profile, text_id id)
{
    AUTO_FREE char *safe = text_safe(profile_text(profile, id));

    return json_string(safe);
}

char *note_compose(const struct profile *profile)
{
    json_t *losses = json_array();

    vec_each (loss, &profile->losses)
        json_array_append_new(losses,
                              json_pack("[oooI]", json_text(profile, loss->key),
                                        json_text(profile, loss->what),
                                        json_text(profile, loss->remedy), (json_int_t)loss->count));
    /* pprof keeps one of equal comments; the start tells those of two files apart. */
    json_auto_t *note = json_pack(
        NOTE_FORMAT, "format", (json_int_t)FORMAT_VERSION, "start",
        (json_int_t)profile->start_unix_ns, "kinds", (json_int_t)profile->kinds, "sample_every",
        (json_int_t)profile->sample_every, "min_size", (json_int_t)profile->min_size, "max_size",
        (json_int_t)profile->max_size, "lacks", (json_int_t)profile->lacks, "diff",
        profile->is_diff, "command", json_text(profile, profile->command), "losses", losses);
    AUTO_FREE char *text = json_dumps(note, JSON_COMPACT);

    return xasprintf("%s%s", note_prefix, text ?: "");
}

static int add_loss(struct profile *profile, json_t *entry)
{
    enum {
        MAX_LOSSES = 1000
    };
    const char *key, *what, *remedy;
    json_int_t count;

    if (json_unpack(entry, "[sssI]", &key, &what, &remedy, &count) < 0 ||
        profile->losses.count == MAX_LOSSES)
        return -1;
    struct profile_loss added = {profile_intern(profile, key), profile_intern(profile, what),
                                 profile_intern(profile, remedy), count};

    vec_each (loss, &profile->losses)
        if (loss->key == added.key)
            return __builtin_add_overflow(loss->count, count, &loss->count) ? -1 : 0;
    vec_push(&profile->losses, added);
    return 0;
}

int note_apply(struct profile *profile, const char *comment, struct error *err)
{
    json_int_t version, start, kinds, sample_every, min_size, max_size, lacks;
    json_t *command, *losses;
    int is_diff;

    if (strncmp(comment, note_prefix, strlen(note_prefix)) != 0)
        return 0;
    json_auto_t *note = json_loads(comment + strlen(note_prefix), 0, NULL);

    if (format_check_version(json_integer_value(json_object_get(note, "format")), err) < 0)
        return -1;
    if (json_unpack(note, NOTE_FORMAT, "format", &version, "start", &start, "kinds", &kinds,
                    "sample_every", &sample_every, "min_size", &min_size, "max_size", &max_size,
                    "lacks", &lacks, "diff", &is_diff, "command", &command, "losses", &losses) < 0)
        return fail_damaged(err, "a bad comment");
    for (size_t i = 0; i < json_array_size(losses); i++)
        if (add_loss(profile, json_array_get(losses, i)) < 0)
            return fail_damaged(err, "a bad list of losses");
    profile->kinds |= kinds;
    profile->lacks |= lacks;
    profile->is_diff |= is_diff;
    profile->sample_every = MAX(profile->sample_every, (uint64_t)sample_every);
    profile->min_size = MAX(profile->min_size, (uint64_t)min_size);
    if (max_size && (!profile->max_size || (uint64_t)max_size < profile->max_size))
        profile->max_size = max_size;
    if (!profile->command)
        profile->command = profile_intern(profile, json_string_value(command));
    return 0;
}
