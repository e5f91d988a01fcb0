#include "views/model/view_options.h"

#include "views/model/filter.h"
#include "views/model/trim.h"

const char *const frame_choice_names[FRAME_CHOICE_COUNT] = {"all", "python", "native"};
const char *const report_view_names[REPORT_VIEW_COUNT] = {"tree",   "callers", "flat",
                                                          "stacks", "holders", "overview"};

const char *const table_type_names[TABLE_TYPE_COUNT] = {
    "caller", "alloc", "size", "type", "lifetime", "thread", "process", "resident", "holder",
};

const char *const table_format_names[TABLE_FORMAT_COUNT] = {"text", "csv", "json"};

int view_options_check(const struct view_options *options, struct error *err)
{
    if (options->older_ns && !metric_is_live(options->metric))
        return fail(err, "--older is about live blocks, not %s; use --metric live or live-count",
                    metric_names[options->metric]);
    if (options->has_when && !metric_is_live(options->metric))
        return fail(err, "--when is about live blocks, not %s; use --metric live or live-count",
                    metric_names[options->metric]);
    if (options->has_when && options->older_ns)
        return fail(err, "ages are known only at the end; give either --when or --older");
    if (options->has_min_percent && !(options->min_percent >= 0 && options->min_percent <= 100))
        return fail(err, "--min-percent is out of range; give 0 to 100");
    return filter_check(options, err) ?: trim_check(options, err);
}
