#include "types/typer.h"

#include "types/dataflow.h"
#include "types/members.h"
#include "types/standard_library.h"
#include "types/type_export.h"

enum {
    MAX_WRAPPERS = 4
};

struct typer {
    struct map codes; /* struct image * to struct annotated_code * */
    VEC(struct verdict) verdicts;
    struct map by_frames; /* the hash of a stack's innermost frames to an index into `verdicts` */
    struct map larger_types; /* a verdict and a size to the answer of may_be_larger_type() */
};

/* How one profile uses a verdict. */
struct use {
    struct profile_type type; /* has no name until it is described */
    bool doubted;             /* some of its blocks are no array of the type, so none may be */
};

struct typer *typer_create(void)
{
    struct typer *typer = xcalloc(1, sizeof(*typer));

    vec_push(&typer->verdicts, {0});
    return typer;
}

void typer_destroy(struct typer *typer)
{
    map_each (entry, &typer->codes)
        annotated_code_destroy((struct annotated_code *)entry->value);
    map_deinit(&typer->codes);
    vec_deinit(&typer->verdicts);
    map_deinit(&typer->by_frames);
    map_deinit(&typer->larger_types);
    free(typer);
}

struct annotated_code *typer_code(struct typer *typer, struct image *image)
{
    return annotated_code_in(&typer->codes, image);
}

static bool is_operator_new(const struct trail *trail, const struct trail_level *level)
{
    return strncmp(profile_text(trail->profile, level->location->symbol), "operator new", 12) == 0;
}

/*
 * Code without DWARF names no type, and is worth following only if a caller with DWARF makes
 * something of its result. The loader does not, and the constructors that it calls can be vast.
 */
static bool may_name_a_type(struct trail *trail, uint32_t first, const struct clues *known)
{
    struct trail_level at;

    for (uint32_t level = first; level <= first + MAX_WRAPPERS && trail_read(trail, level, &at);
         level++) {
        struct clues clues = {.request = REQUEST_NEW}; /* which lets constructors count too */

        if (!at.code->info)
            continue;
        if (level == first || known->count)
            return true;
        dataflow_follow(at.code, at.return_address, false, &clues);
        if (clues.count || !clues.returned)
            return clues.count;
    }
    return false;
}

/* Follows the block outwards for as long as functions only hand it on. */
static struct verdict judge_callers(struct trail *trail, struct clues clues)
{
    struct trail_level at;
    uint32_t first = 0;

    while (trail_read(trail, first, &at) && is_operator_new(trail, &at))
        first++;
    if (!may_name_a_type(trail, first, &clues))
        return (struct verdict){0};
    for (uint32_t level = first; level <= first + MAX_WRAPPERS && trail_read(trail, level, &at);
         level++) {
        if (at.code->info && image_is_shared(at.code->image, at.return_address - 1))
            break;
        dataflow_follow(at.code, at.return_address, level == first, &clues);
        if (!TAKE_LEAVING(clues.returned, false) || clues_name_a_type(&clues, BY_MEMBER))
            break;
        /* A wrapper that keeps the block or fixes its size may be a pool that hands out a part. */
        if (!clues.count)
            clues.single |= clues.kept || (level == first && !clues.size.step);
    }
    return clues_weigh(&clues);
}

static uint64_t hash_level(const struct trail *trail, uint32_t level, uint64_t hash)
{
    if (level >= trail->stack->depth)
        return hash_number(hash);
    const struct profile_location *location =
        profile_stack_location(trail->profile, trail->stack, level);

    hash = hash_number(hash ^ (uintptr_t)trail->images[location->module] ^ location->interrupted);
    return hash_number(hash ^ location->module_address);
}

static size_t verdict_of(struct typer *typer, struct trail trail)
{
    uint64_t hashes[TRAIL_MAX_LEVELS], hash = 0;
    struct verdict verdict = {0};

    if (trail.stack->kind != KIND_HEAP)
        return 0;
    for (uint32_t level = 0; level < TRAIL_MAX_LEVELS; level++) {
        hashes[level] = hash = hash_level(&trail, level, hash);
        const uint64_t *known = map_find(&typer->by_frames, hash);

        if (known)
            return *known;
    }
    struct clues clues = {0};

    if (!standard_library_judge(&trail, &clues, &verdict))
        verdict = judge_callers(&trail, clues);
    if (verdict.size)
        vec_push(&typer->verdicts, verdict);
    return *map_insert(&typer->by_frames, hashes[trail.levels_read - 1], NULL) =
               verdict.size ? typer->verdicts.count - 1 : 0;
}

static bool is_array_of(const struct verdict *verdict, const struct profile *profile,
                        const struct profile_sample *sample)
{
    struct amount all = sample->metrics.alloc;

    if (sample->min_size == sample->max_size)
        all = (struct amount){sample->min_size, 1};
    else if (profile->sample_bytes)
        return verdict->evidence == BY_ALLOCATOR || verdict->size == 1; /* amounts are scaled */
    uint64_t headers = all.count * verdict->header;

    return (uint64_t)all.bytes >= headers && (all.bytes - headers) % verdict->size == 0;
}

/* `struct base *p = malloc(sizeof(struct derived))` looks just like an array. */
static bool may_be_larger_type(struct typer *typer, size_t index, uint64_t block_size)
{
    const struct verdict *verdict = &typer->verdicts.items[index];
    uint64_t size = verdict->unit ?: block_size - verdict->header;
    bool added;

    if (verdict->multiplicity != ARRAY_OF_OBJECTS || size <= verdict->size || size > INT32_MAX ||
        verdict->evidence == BY_CONSTRUCTOR)
        return false;
    uint64_t *known = map_insert(&typer->larger_types, index << 32 | size, &added);

    if (added)
        *known = members_extend_to(verdict->type, size);
    return *known;
}

/* For a struct of 16 bytes, malloc(sizeof *p + 64) is the same call as malloc(5 * sizeof *p). */
static bool suggests_a_payload(const struct verdict *verdict, uint64_t block_size)
{
    const uint64_t smallest = 64, rest = block_size - verdict->size;

    return verdict->may_be_header && !verdict->header && block_size >= verdict->size + smallest &&
           (!(rest & (rest - 1)) || rest % 1000 == 0 || rest % 1024 == 0);
}

/* The bytes that each object takes in the sample's blocks; 0 if they are not of the type. */
static uint64_t stride_in(const struct verdict *verdict, const struct use *use,
                          const struct profile *profile, const struct profile_sample *sample)
{
    bool exact = sample->min_size == sample->max_size;

    if (exact && sample->min_size == verdict->header + verdict->size)
        return verdict->size;
    if (verdict->multiplicity == OPEN_ENDED_OBJECT && exact && sample->min_size > verdict->size)
        return sample->min_size;
    if (verdict->multiplicity == ARRAY_OF_OBJECTS && !use->doubted &&
        is_array_of(verdict, profile, sample) &&
        !(exact && suggests_a_payload(verdict, sample->min_size)))
        return verdict->size;
    return 0;
}

static void type_samples(struct typer *typer, struct profile *profile, const size_t *verdict_at)
{
    AUTO_FREE struct use *uses = xcalloc(typer->verdicts.count, sizeof(*uses));
    struct exporter exporter = {.profile = profile};

    vec_each (sample, &profile->samples) {
        const struct verdict *verdict = &typer->verdicts.items[verdict_at[sample->stack]];

        if (verdict->size && verdict->evidence != BY_ALLOCATOR &&
            sample->min_size == sample->max_size && sample->min_size > verdict->size &&
            (!is_array_of(verdict, profile, sample) ||
             may_be_larger_type(typer, verdict_at[sample->stack], sample->min_size)))
            uses[verdict_at[sample->stack]].doubted = true;
    }
    vec_each (sample, &profile->samples) {
        const struct verdict *verdict = &typer->verdicts.items[verdict_at[sample->stack]];
        struct use *use = &uses[verdict_at[sample->stack]];
        uint64_t stride = verdict->size ? stride_in(verdict, use, profile, sample) : 0;

        if (!stride)
            continue;
        if (!use->type.name)
            use->type = exporter_describe(&exporter, verdict);
        use->type.stride = stride;
        sample->type = exporter_add(&exporter, &use->type);
    }
    exporter_deinit(&exporter);
}

/* No stack shows which of the allocator's functions was called, but the call instruction does. */
static void name_callee(struct profile *profile, struct trail trail)
{
    struct trail_level at;

    for (uint32_t level = 0; trail_read(&trail, level, &at) && !at.location->callee; level++) {
        if (is_operator_new(&trail, &at))
            continue;
        profile->locations.items[at.location - profile->locations.items].callee =
            profile_intern(profile, annotated_callee_before(at.code, at.return_address).symbol);
        return;
    }
}

/* One for each module, NULL if it is not a file. Naming has added the kernel's modules, which have
 * no source. */
static struct image **images_of(struct symbolizer *symbolizer, const struct profile *profile,
                                const struct name_source *sources)
{
    struct image **images = xcalloc(profile->modules.count + 1, sizeof(*images));

    for (size_t i = 0; i < profile->modules.count; i++)
        if (profile->modules.items[i].origin == MODULE_FILE && sources[i].module &&
            !sources[i].has_no_types)
            images[i] = symbolizer_image(symbolizer, sources[i].module);
    return images;
}

void typer_run(struct typer *typer, struct symbolizer *symbolizer, struct profile *profile,
               const struct name_source *sources, struct progress *progress)
{
    AUTO_FREE struct image **images = images_of(symbolizer, profile, sources);
    size_t count = profile->stacks.count;
    AUTO_FREE size_t *verdict_at = xcalloc(count + 1, sizeof(*verdict_at));

    for (size_t i = 0; i < count && progress_step(progress, "naming types", i, count); i++) {
        struct trail trail = {profile, &profile->stacks.items[i], images, &typer->codes, 0};

        verdict_at[i] = verdict_of(typer, trail);
        name_callee(profile, trail);
    }
    type_samples(typer, profile, verdict_at);
}
