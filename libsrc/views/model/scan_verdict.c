#include "views/model/scan_verdict.h"

#include <sys/param.h>

#include "views/model/numbers.h"
#include "views/model/short_name.h"

enum {
    NAME_ROOM = 60
};

struct facts {
    const struct selection *selection;
    const struct resident_parts *parts;
    const holder_tree *holders;
    pid_t pid;
    bool has_stacks;
};

const char *memory_part_meaning(enum memory_part part)
{
    static const char *const meanings[PART_COUNT] = {
        [PART_HEAP_USED] = "blocks in use",
        [PART_HEAP_FREE] = "freed, and kept by the allocator",
        [PART_HEAP_METADATA] = "the allocator's own tables",
        [PART_STACK] = "the threads' stacks",
        [PART_GLOBALS] = "global variables",
        [PART_ANONYMOUS] = "other private memory",
        [PART_FILE] = "code and mapped files",
        [PART_SHARED] = "shared memory",
        [PART_MEMSCOPE] = "memscope's own rings",
    };

    return meanings[part];
}

static struct number_text size_of(const struct facts *facts, int64_t bytes)
{
    return format_size(bytes, facts->selection->profile->is_diff);
}

/* Takes `cause` over. `advice` comes before the suggestion. */
static struct scan_verdict suggest_view(const struct facts *facts, char *cause, const char *advice,
                                        const char *purpose, const char *view)
{
    if (facts->has_stacks)
        return (struct scan_verdict){cause, xasprintf("%sTo see %s:", advice, purpose),
                                     xstrdup(view)};
    return (struct scan_verdict){
        cause, xasprintf("%sTo see %s, open a window while it grows:", advice, purpose),
        xasprintf("memscope -p %d -e start -e 'sleep 60' -e scan -e '%s'", facts->pid, view)};
}

/* ", mostly as Entry": the end of the chain of children that each have most of the rest. */
static char *describe_contents(const struct facts *facts, const struct holder *root)
{
    const struct holder *end = root;

    for (const struct holder *child;
         (child = holder_main_child(facts->holders, end)) &&
         llabs(child->retained.bytes) > llabs(root->retained.bytes) / 2;) {
        end = child;
        if (root->role == HOLDER_SEVERAL)
            return xasprintf(", mostly %s", end->name); /* it names the nearest of them */
    }
    AUTO_FREE char *name = short_type(end->name, NAME_ROOM);

    return end == root ? xstrdup("") : xasprintf(", mostly as %s", name);
}

static struct scan_verdict blame_used_heap(const struct facts *facts)
{
    const holder_tree *tree = facts->holders;

    if (!tree->items->children.count)
        return suggest_view(facts, xstrdup(""), "", "who allocates", "report");
    const struct holder *root = &tree->items[tree->items->children.items[0]];
    AUTO_FREE char *contents = describe_contents(facts, root);
    AUTO_FREE char *name = short_name(root->name, NAME_ROOM);
    struct number_text size = size_of(facts, root->retained.bytes);

    if (root->role == HOLDER_LEAKED)
        return suggest_view(facts, xasprintf(" %s is leaked%s.", size.text, contents), "",
                            "the code that leaks", "report --metric leaked --lines");
    return suggest_view(facts,
                        xasprintf(" %s is held by %s%s%s.", size.text,
                                  root->role == HOLDER_GLOBAL && *name != '[' ? "the global " : "",
                                  root->role == HOLDER_SEVERAL ? "several roots together" : name,
                                  contents),
                        "", "the code that allocates it", "report --lines");
}

/* With one arena, what is free in each could serve all. The largest need remains. */
static char *suggest_fewer_arenas(const struct facts *facts)
{
    int64_t largest = 0, all = facts->parts->parts[PART_HEAP_FREE].resident;
    size_t count = 0;

    vec_each (arena, &facts->parts->arenas) {
        largest = MAX(largest, arena->parts[PART_HEAP_FREE].resident);
        count += arena->parts[PART_HEAP_FREE].resident > 0;
    }
    if (largest > all / 4 * 3)
        return xstrdup("");
    bool is_glibc = strncmp(facts->parts->arenas.items->name, "glibc", strlen("glibc")) == 0;

    return xasprintf("It is spread over %zu arenas; %s could save up to %s. ", count,
                     is_glibc ? "MALLOC_ARENA_MAX=1" : "MALLOC_CONF=narenas:1",
                     size_of(facts, all - largest).text);
}

static struct scan_verdict blame_free_heap(const struct facts *facts)
{
    const struct resident_parts *parts = facts->parts;
    bool is_jemalloc = parts->arenas.count && strstr(parts->arenas.items->name, "jemalloc");
    AUTO_FREE char *arenas = parts->arenas.count ? suggest_fewer_arenas(facts) : xstrdup("");
    AUTO_FREE char *advice =
        xasprintf("%s would give back %s. %s",
                  is_jemalloc ? "A purge (mallctl's arena.4096.purge, or background_thread:true)"
                              : "malloc_trim(0)",
                  size_of(facts, parts->parts[PART_HEAP_FREE].releasable).text, arenas);
    char *cause = xasprintf(" Live blocks in between pin %s of it.",
                            size_of(facts, facts->selection->totals[KIND_HEAP].pinned).text);

    return suggest_view(facts, cause, advice, "the blocks that pin it", "report --metric pinned");
}

static char *name_largest(const struct facts *facts, enum memory_part part)
{
    const struct named_region *largest = NULL;

    vec_each (file, &facts->parts->files)
        if (llabs(file->parts[part].resident) >
            (largest ? llabs(largest->parts[part].resident) : 0))
            largest = file;
    return largest ? xasprintf(" %s is of %s.", size_of(facts, largest->parts[part].resident).text,
                               largest->name)
                   : xstrdup("");
}

static struct scan_verdict blame(const struct facts *facts, enum memory_part part)
{
    switch (part) {
    case PART_HEAP_USED:
        return blame_used_heap(facts);
    case PART_HEAP_FREE:
        return blame_free_heap(facts);
    case PART_ANONYMOUS:
        if (facts->parts->unwalked)
            return suggest_view(
                facts,
                xasprintf(" The heap of %s is in there; how much of that is in use is not known.",
                          facts->parts->unwalked),
                "", "its blocks", "report");
        return suggest_view(facts,
                            xstrdup(" The program, or a runtime in it, maps that for itself."), "",
                            "who maps it", "report --kind mmap");
    case PART_STACK:
        return (struct scan_verdict){
            xasprintf(" There are %u threads.", facts->parts->threads),
            xstrdup("Use fewer threads, or look for deep recursion and large local arrays."), NULL};
    case PART_FILE:
        return (struct scan_verdict){
            name_largest(facts, part),
            xstrdup("Probably nothing: processes share these pages, and the kernel takes them back "
                    "when memory is short. `table resident` lists the files."),
            NULL};
    default:
        return (struct scan_verdict){name_largest(facts, part),
                                     xstrdup("`table resident` lists the largest of its kind."),
                                     NULL};
    }
}

struct scan_verdict scan_verdict_of(const struct selection *selection,
                                    const struct resident_parts *parts, const holder_tree *holders)
{
    const struct profile *profile = selection->profile;
    struct facts facts = {selection, parts, holders, .has_stacks = profile->locations.count};
    enum memory_part largest = 0;

    vec_each (scan, &profile->scans)
        if (!facts.pid && selection->process_passes[scan->process])
            facts.pid = profile->processes.items[scan->process].pid;
    for (enum memory_part part = 0; part < PART_MEMSCOPE; part++)
        if (llabs(parts->parts[part].resident + parts->parts[part].swapped) >
            llabs(parts->parts[largest].resident + parts->parts[largest].swapped))
            largest = part;
    struct scan_verdict verdict = blame(&facts, largest);
    AUTO_FREE char *detail = verdict.cause;
    struct part_sum sum = parts->parts[largest];

    verdict.cause = xasprintf("%s is %s: %s.%s", size_of(&facts, sum.resident + sum.swapped).text,
                              memory_part_names[largest], memory_part_meaning(largest), detail);
    return verdict;
}

void scan_verdict_deinit(struct scan_verdict *verdict)
{
    free(verdict->cause);
    free(verdict->next);
    free(verdict->command);
}
