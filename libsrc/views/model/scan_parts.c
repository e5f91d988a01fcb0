#include "views/model/scan_parts.h"

#include <sys/param.h>

#include "base/text.h"
#include "views/model/filter.h"
#include "views/model/numbers.h"

int selection_check_scan(const struct selection *selection, struct error *err)
{
    const struct view_options *options = selection->options;

    if (!selection->profile->scans.count)
        return fail(err, "%s; %s",
                    selection->profile->is_diff ? "the two profiles do not both have a scan"
                                                : "this profile has no scan",
                    metric_table[METRIC_LEAKED].remedy);
    if (filter_is_asked(options) || options->older_ns || options->has_when ||
        selection->kind != KIND_HEAP)
        return fail(err, "holders and parts are not kept by stack, age or kind; leave out all "
                         "filters but --process");
    return 0;
}

static void add_region(struct part_sum *sum, const struct profile_region *region)
{
    sum->resident += region->resident;
    sum->swapped += region->swapped;
    sum->releasable += region->releasable;
}

static int by_size(const void *left, const void *right)
{
    const struct named_region *a = left, *b = right;

    return COMPARE(llabs(b->resident), llabs(a->resident)) ?: strcmp(a->name, b->name);
}

static void add_named(region_list *list, struct map *by_name, const struct profile *profile,
                      const struct profile_region *region)
{
    bool is_new;
    uint64_t *index = map_insert(by_name, region->name, &is_new);

    if (is_new)
        *index = list->count;
    if (*index >= list->count)
        vec_push(list, {.name = text_safe(profile_text(profile, region->name))});
    add_region(&list->items[*index].parts[region->part], region);
    list->items[*index].resident += region->resident;
}

struct resident_parts resident_parts_of(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    CLEANUP(map_deinit) struct map arenas = {0}, files = {0};
    struct resident_parts parts = {0};

    vec_each (region, &profile->regions) {
        if (!selection->process_passes[region->process])
            continue;
        add_region(&parts.parts[region->part], region);
        add_region(&parts.total, region);
        if (region->name && region->part <= PART_HEAP_FREE)
            add_named(&parts.arenas, &arenas, profile, region);
        else if (region->name)
            add_named(&parts.files, &files, profile, region);
    }
    vec_sort(&parts.arenas, by_size);
    vec_sort(&parts.files, by_size);
    vec_each (scan, &profile->scans) {
        if (!selection->process_passes[scan->process])
            continue;
        parts.threads += scan->threads;
        if (scan->unwalked && !parts.unwalked)
            parts.unwalked = text_safe(profile_text(profile, scan->unwalked));
    }
    return parts;
}

static void region_list_deinit(region_list *list)
{
    vec_each (region, list)
        free(region->name);
    vec_deinit(list);
}

void resident_parts_deinit(struct resident_parts *parts)
{
    region_list_deinit(&parts->arenas);
    region_list_deinit(&parts->files);
    free(parts->unwalked);
}

char *describe_scans(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    struct profile_scan all = {.at_exit = true};
    size_t count = 0;

    vec_each (scan, &profile->scans) {
        if (!selection->process_passes[scan->process])
            continue;
        all.walked = all.walked ?: scan->walked;
        all.unwalked = all.unwalked ?: scan->unwalked;
        all.at_exit &= scan->at_exit;
        all.pause_ns = MAX(all.pause_ns, scan->pause_ns);
        count++;
    }
    if (!count)
        return NULL;
    AUTO_FREE char *heap =
        all.unwalked ? xasprintf("only a window's blocks can be found in the heap of %s",
                                 profile_text(profile, all.unwalked))
                     : xasprintf("the whole heap of %s", profile_text(profile, all.walked));
    AUTO_FREE char *processes = xasprintf(", in %s processes", format_count(count, false).text);
    AUTO_FREE char *pause = xasprintf("; stopped for %s%s", count > 1 ? "up to " : "",
                                      format_duration(all.pause_ns).text);

    if (profile->is_diff)
        return TAKE(heap);
    return xasprintf("%s%s%s", heap, count > 1 ? processes : "", all.at_exit ? ", at exit" : pause);
}
