#include "types/clues.h"

#include <sys/param.h>

#include "types/members.h"

enum {
    MAX_COOKIE = 128
};

void clues_add(struct clues *clues, struct claim claim)
{
    if (!claim.type.code || (int64_t)claim.offset < 0 || clues->count == MAX_CLAIMS)
        return;
    for (size_t i = 0; i < clues->count; i++)
        if (clues->claims[i].offset == claim.offset &&
            clues->claims[i].evidence == claim.evidence &&
            type_equal(clues->claims[i].type, claim.type))
            return;
    clues->claims[clues->count++] = claim;
}

bool clues_name_a_type(const struct clues *clues, enum evidence weakest)
{
    for (size_t i = 0; i < clues->count; i++)
        if (clues->claims[i].evidence <= weakest && !type_is_byte(clues->claims[i].type))
            return true;
    return false;
}

/* new T[n] keeps n before the elements if they have a destructor. */
static uint64_t header_of(const struct clues *clues)
{
    if (clues->request != REQUEST_NEW_ARRAY || clues->cookie > MAX_COOKIE ||
        !powerof2(clues->cookie))
        return 0;
    for (size_t i = 0; i < clues->count; i++)
        if (clues->claims[i].offset < clues->cookie)
            return 0;
    return clues->cookie;
}

/* A claim of bytes is weak, since any block can be seen so. So is one from a parameter's type. */
static int rank(const struct claim *claim)
{
    return (claim->evidence != BY_PARAMETER) + 2 * !type_is_byte(claim->type);
}

/* The claim whose type begins with those of all its peers. NULL if they disagree. */
static const struct claim *outermost(const struct clues *clues, uint64_t offset)
{
    const struct claim *best = NULL;

    for (const struct claim *claim = clues->claims; claim < clues->claims + clues->count; claim++) {
        if (claim->offset != offset)
            continue;
        if (!best || rank(claim) > rank(best) ||
            (type_equal(claim->type, best->type)
                 ? claim->evidence < best->evidence
                 : !type_is_byte(best->type) && members_begin_with(claim->type, best->type)))
            best = claim;
    }
    for (const struct claim *claim = clues->claims; claim < clues->claims + clues->count; claim++)
        if (best && claim->offset == offset && rank(claim) >= rank(best) &&
            !type_is_byte(claim->type) && !members_begin_with(best->type, claim->type))
            return NULL;
    return best;
}

/* Whether the block is also taken for something that an array of the type could not be. */
static bool is_mixed(const struct clues *clues, const struct claim *best, uint64_t size)
{
    for (const struct claim *claim = clues->claims; claim < clues->claims + clues->count; claim++) {
        if (claim->offset < best->offset || (claim->offset - best->offset) % size ||
            (claim->evidence == BY_PARAMETER && type_is_byte(claim->type)) ||
            (size == 1 && type_is_byte(claim->type)))
            continue;
        if (!members_begin_with(best->type, claim->type) ||
            (type_is_byte(claim->type) && claim->offset == best->offset))
            return true;
    }
    return false;
}

/* Whether the request itself was for some number of objects of a size. */
static bool is_counted(const struct clues *clues, uint64_t size)
{
    return clues->request == REQUEST_NEW_ARRAY ||
           (size > 1 && clues->size.step && clues->size.step % size == 0);
}

/* Whether some claim of the type is of a kind that speaks for a whole array. */
static bool vouches_for_array(const struct clues *clues, const struct claim *best, uint64_t size)
{
    bool counted = is_counted(clues, size);

    for (const struct claim *claim = clues->claims; claim < clues->claims + clues->count; claim++) {
        if (claim->offset != best->offset || !type_equal(claim->type, best->type))
            continue;
        if (claim->evidence == BY_VARIABLE || claim->evidence == BY_RETURN ||
            (claim->evidence == BY_MEMBER && (counted || !members_link_to_self(claim->type))) ||
            (claim->evidence == BY_PARAMETER && counted && size > 1) ||
            (claim->evidence == BY_CONSTRUCTOR && counted && clues->reach >= best->offset + size))
            return true;
    }
    return false;
}

/* Whether something besides the block's size shows that a second object follows the first. */
static bool shows_several(const struct clues *clues, const struct claim *best, uint64_t size)
{
    for (const struct claim *claim = clues->claims; claim < clues->claims + clues->count; claim++)
        if (claim->offset > best->offset && (claim->offset - best->offset) % size == 0 &&
            type_equal(claim->type, best->type))
            return true;
    return is_counted(clues, size) || (clues->element_size && clues->element_size % size == 0) ||
           clues->index_step == size;
}

static enum multiplicity multiplicity_of(const struct clues *clues, const struct claim *best,
                                         uint64_t size)
{
    const struct value *asked = &clues->size;
    bool array_new = clues->request == REQUEST_NEW_ARRAY;

    if (clues->single || (clues->request == REQUEST_NEW && !asked->step))
        return ONE_OBJECT;
    if (!array_new && members_end_open(best->type) && !(is_counted(clues, size) && !asked->offset))
        return best->evidence == BY_PARAMETER ? ONE_OBJECT : OPEN_ENDED_OBJECT;
    if (is_mixed(clues, best, size) || !vouches_for_array(clues, best, size))
        return ONE_OBJECT;
    if (size == 1 || array_new)
        return ARRAY_OF_OBJECTS;
    /* sizeof(header) + length */
    bool has_payload = asked->step % size && asked->offset;

    return has_payload || clues->carved ? ONE_OBJECT : ARRAY_OF_OBJECTS;
}

/* A pointer to a base says little of the object behind it, and its size may not tell either. */
static bool may_be_derived(const struct clues *clues, const struct claim *best)
{
    if (best->evidence == BY_CONSTRUCTOR || clues->request == REQUEST_NEW_ARRAY)
        return false;
    return members_have_vtable(best->type) ||
           (clues->request == REQUEST_NEW && members_have_lookalike(best->type));
}

struct verdict clues_weigh(const struct clues *clues)
{
    uint64_t header = header_of(clues);
    const struct claim *best = outermost(clues, header);
    uint64_t size = best ? type_size(best->type) : 0;

    if (!size || may_be_derived(clues, best) || (header && !type_is_class(best->type)))
        return (struct verdict){0};
    return (struct verdict){.type = best->type,
                            .size = size,
                            .header = header,
                            .unit = clues->size.step % size ? 0 : clues->size.step,
                            .multiplicity = multiplicity_of(clues, best, size),
                            .may_be_header =
                                type_is_class(best->type) && !shows_several(clues, best, size),
                            .evidence = best->evidence};
}
