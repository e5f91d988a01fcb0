#include "capture/tail_frames.h"

#include "capture/tail_chains.h"
#include "profile/location.h"

/* The locations that go between two others, innermost first. */
struct insertion {
    uint32_t locations[LONGEST_CHAIN];
    uint32_t count;
};

struct restoring {
    struct chain_finder finder;
    struct raw_profile *raw;
    struct profile *profile;
    struct map files;      /* struct module * to struct mapped_file * */
    struct map by_pair;    /* two locations to 1 + an index into `insertions`, or 0 */
    struct map added;      /* a module and an address to the location */
    uint32_t *plain_inner; /* for each location, 1 + one that it is known to call directly */
    VEC(struct insertion) insertions;
    VEC(uint32_t) lineless; /* the added locations whose jump is not known */
};

#define ALLOCATOR (UINT32_MAX - 1) /* stands for the location inside the innermost */

/*
 * Has no file unless the location is in a file's code. An interrupted one, as at a system call, can
 * only be a callee, and needs a symbol, or it might be a stub on the way to one.
 */
static struct placed_frame frame_at(const struct restoring *restoring, uint32_t index,
                                    bool is_callee)
{
    const struct profile_location *location = &restoring->profile->locations.items[index];
    const struct name_source *source = &restoring->raw->sources.items[location->module];
    const uint64_t *file = map_find(&restoring->files, (uintptr_t)source->module);

    if (!file || source->has_no_types ||
        (location->interrupted && !(is_callee && location->symbol)))
        return (struct placed_frame){0};
    uint64_t offset = location->symbol ? location->symbol_offset : location->function_offset;

    return (struct placed_frame){(const struct mapped_file *)*file,
                                 location->module_address + location->interrupted,
                                 offset ? location->module_address - offset : 0};
}

static bool is_in(const struct restoring *restoring, uint32_t index, const struct mapped_file *file)
{
    uint32_t module = restoring->profile->locations.items[index].module;

    return restoring->raw->sources.items[module].module == file->source.module;
}

/* Puts the link into the module of a neighbouring location, if it is in that one's file. */
static struct profile_location place_link(struct restoring *restoring,
                                          const struct chain_link *link, uint32_t outer,
                                          uint32_t inner)
{
    struct profile *profile = restoring->profile;
    const struct mapped_file *file = link->function.file;
    uint64_t address = link->jump ?: link->function.symbol->address;
    struct profile_location location = {.interrupted = true,
                                        .module_address = address,
                                        .callee = profile_intern(profile, link->next ?: "*")};
    uint32_t neighbour = is_in(restoring, outer, file) ? outer : inner;

    if (neighbour != ALLOCATOR && is_in(restoring, neighbour, file)) {
        const struct profile_location *near = &profile->locations.items[neighbour];

        location.module = near->module;
        location.address = address + near->address - near->module_address;
        return location;
    }
    location.address = address + file->bias;
    while (location.module < profile->modules.count &&
           (restoring->raw->sources.items[location.module].module != file->source.module ||
            profile->modules.items[location.module].start != file->module.start))
        location.module++;
    if (location.module == profile->modules.count) {
        vec_push(&profile->modules, file->module);
        vec_push(&restoring->raw->sources, file->source);
    }
    return location;
}

static uint32_t add_location(struct restoring *restoring, struct profile_location location,
                             bool has_line)
{
    bool added;
    uint64_t key = hash_number(2ULL * location.module + has_line) ^ location.module_address;
    uint64_t *index = map_insert(&restoring->added, key, &added);

    if (added) {
        *index = restoring->profile->locations.count;
        vec_push(&restoring->profile->locations, location);
        if (!has_line)
            vec_push(&restoring->lineless, *index);
    }
    return *index;
}

static struct chain chain_between(struct restoring *restoring, uint32_t outer, uint32_t inner)
{
    struct placed_frame caller = frame_at(restoring, outer, false), callee = {0};

    if (inner != ALLOCATOR)
        callee = frame_at(restoring, inner, true);
    /* While the loader binds a name for the first time, that function has yet to begin. */
    if (!caller.file || (inner != ALLOCATOR && !callee.file) ||
        (callee.file && callee.file->is_glibc_loader && callee.file != caller.file))
        return (struct chain){0};
    return chain_find(&restoring->finder, caller, callee);
}

/* NULL if nothing goes there. */
static const struct insertion *insertion_between(struct restoring *restoring, uint32_t outer,
                                                 uint32_t inner)
{
    bool added;

    if (restoring->plain_inner[outer] == inner + 1)
        return NULL;
    uint64_t *number = map_insert(&restoring->by_pair, (uint64_t)outer << 32 | inner, &added);
    struct chain chain = added ? chain_between(restoring, outer, inner) : (struct chain){0};

    if (chain.count) {
        struct insertion insertion = {0};

        for (size_t i = chain.count; i--;)
            insertion.locations[insertion.count++] =
                add_location(restoring, place_link(restoring, &chain.links[i], outer, inner),
                             chain.links[i].jump);
        vec_push(&restoring->insertions, insertion);
        *number = restoring->insertions.count;
    }
    if (*number)
        return &restoring->insertions.items[*number - 1];
    restoring->plain_inner[outer] = inner + 1;
    return NULL;
}

static void rewrite_stacks(struct restoring *restoring, struct progress *progress)
{
    struct profile *profile = restoring->profile;
    AUTO_FREE uint32_t *walked = profile->stack_locations.items;
    size_t count = profile->stacks.count, room = profile->stack_locations.count;
    bool goes_on = true;

    memset(&profile->stack_locations, 0, sizeof(profile->stack_locations));
    vec_reserve(&profile->stack_locations, room + room / 8);
    for (size_t i = 0; i < count; i++) {
        struct profile_stack *stack = &profile->stacks.items[i];
        uint32_t first = TAKE_LEAVING(stack->first, profile->stack_locations.count);
        uint32_t inner = ALLOCATOR;

        goes_on = goes_on && progress_step(progress, "finding tail calls", i, count);
        for (uint32_t level = 0; level < stack->depth; level++) {
            uint32_t outer = walked[first + level];
            const struct insertion *missing =
                goes_on ? insertion_between(restoring, outer, inner) : NULL;

            if (missing)
                vec_append(&profile->stack_locations, missing->locations, missing->count);
            vec_push(&profile->stack_locations, outer);
            inner = outer;
        }
        stack->depth = profile->stack_locations.count - stack->first;
    }
}

void tail_frames_add(struct symbolizer *namer, struct typer *typer, struct raw_profile *raw,
                     struct progress *progress)
{
    struct profile *profile = raw->profile;
    struct restoring restoring = {{namer, typer, .raw = raw}, raw, .profile = profile};
    size_t first_added = profile->locations.count;

    /* A window on the whole kernel has none. */
    if (!raw->files.count)
        return;
    /* Naming adds a module with no source for an address in one of the kernel's. */
    while (raw->sources.count < profile->modules.count)
        vec_push(&raw->sources, {.root_fd = -1});
    vec_each (file, &raw->files)
        *map_insert(&restoring.files, (uintptr_t)file->source.module, NULL) = (uintptr_t)file;
    restoring.plain_inner = xcalloc(first_added + 1, sizeof(*restoring.plain_inner));
    rewrite_stacks(&restoring, progress);
    symbolizer_name_from(namer, profile, first_added, raw->sources.items, NAMES_SOURCE, progress);
    vec_each (index, &restoring.lineless)
        location_drop_lines(profile, &profile->locations.items[*index]);
    chain_finder_deinit(&restoring.finder);
    free(restoring.plain_inner);
    map_deinit(&restoring.files);
    map_deinit(&restoring.by_pair);
    map_deinit(&restoring.added);
    vec_deinit(&restoring.insertions);
    vec_deinit(&restoring.lineless);
}
