/* A saved profile. What opens must go through every view, and open again once it is saved. */
#include "fuzz.h"
#include "profile/diff.h"
#include "profile/file/file.h"
#include "views/views.h"
#include "views/web/web.h"

/* Each input gets one mixture of options, so that it stays quick. */
static void show(const struct profile *profile, size_t choice)
{
    const struct view_options options = {
        .metric = choice % METRIC_COUNT,
        .view = choice / METRIC_COUNT % REPORT_VIEW_COUNT,
        .format = choice % TABLE_FORMAT_COUNT,
        .lines = choice & 4,
        .sizes = choice & 8,
        .types = choice & 16,
        .by_process = choice & 32,
        .older_ns = choice % 11 == 0,
    };
    FILE *sink = fuzz_sink();
    struct error err;

    if (view_options_check(&options, &err))
        return;
    view_report(sink, profile, &options, &err);
    view_folded(sink, sink, profile, &options, &err);
    view_json(sink, sink, profile, &options, &err);
    view_svg(sink, sink, profile, &options, &err);
    view_html(sink, sink, profile, &options, &err);
    for (int type = 0; type < TABLE_TYPE_COUNT; type++)
        view_table(sink, sink, profile, type, &options, &err);
}

static void save_and_open(const struct profile *profile)
{
    AUTO_FREE char *bytes = NULL;
    struct error err;
    size_t size;
    FILE *saved = open_memstream(&bytes, &size);
    int failed = profile_write(saved, profile, &err);

    fclose(saved);
    AUTO_PROFILE struct profile *again = failed ? NULL : profile_open(fuzz_file(bytes, size), &err);

    if (!failed && !again) {
        fprintf(stderr, "%s\n", err.message);
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    AUTO_PROFILE struct profile *profile = profile_open(fuzz_file(data, size), &err);
    size_t choice = 0;

    if (!profile)
        return 0;
    for (size_t i = 0; i < size; i++)
        choice += data[i];
    AUTO_PROFILE struct profile *change = profile_diff(profile, profile, &err);

    show(change && choice % 5 == 0 ? change : profile, choice);
    save_and_open(profile);
    return 0;
}
