/* `layout TYPE`: a type's members and holes, and what the holes cost. */
#include "views/views.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "views/model/names.h"
#include "views/model/numbers.h"
#include "views/model/short_name.h"
#include "views/text/page.h"

enum likeness {
    UNLIKE,
    LIKE_WITHOUT_SCOPE_OR_CASE,
    LIKE_WITHOUT_SCOPE,
    ALIKE,
};

static const char *without_keyword(const char *name)
{
    static const char *const keywords[] = {"struct ", "class ", "union "};

    for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
        if (strncmp(name, keywords[i], strlen(keywords[i])) == 0)
            return name + strlen(keywords[i]);
    return name;
}

static enum likeness likeness(const struct profile *profile, const struct profile_type *type,
                              const char *wanted)
{
    const char *name = without_keyword(profile_text(profile, type->name));
    AUTO_FREE char *label = type_label(profile, type);

    if (strcmp(name, wanted) == 0 || strcmp(without_keyword(label), wanted) == 0)
        return ALIKE;
    if (strlen(name) < strlen(wanted))
        return UNLIKE;
    const char *tail = name + strlen(name) - strlen(wanted);

    if (tail > name && tail[-1] != ':')
        return UNLIKE;
    return strcmp(tail, wanted) == 0       ? LIKE_WITHOUT_SCOPE
           : strcasecmp(tail, wanted) == 0 ? LIKE_WITHOUT_SCOPE_OR_CASE
                                           : UNLIKE;
}

/* Entries that differ only in their wrapper or their evidence are one type. */
static int compare_types(const struct profile *profile, const struct profile_type *a,
                         const struct profile_type *b)
{
    return strcmp(profile_text(profile, a->name), profile_text(profile, b->name))
               ?: COMPARE(a->size, b->size);
}

/* Of one type's entries, that with the most members comes first. */
static int compare_entries(const void *left, const void *right, void *profile)
{
    const struct profile_type *a = left, *b = right;

    return compare_types(profile, a, b) ?: COMPARE(b->member_count, a->member_count);
}

/* "12", or "12:3" for 12 bytes and 3 bits. */
static struct number_text format_bits(uint64_t bits)
{
    struct number_text number;

    snprintf(number.text, sizeof(number.text), bits % 8 ? "%" PRIu64 ":%u" : "%" PRIu64, bits / 8,
             (unsigned)(bits % 8));
    return number;
}

static void print_row(const struct page *page, enum ink ink, uint64_t offset, uint64_t size,
                      const char *text)
{
    page_print(page, ink, "%8s%8s  %s", format_bits(offset).text, format_bits(size).text, text);
    fputc('\n', page->out);
}

static void print_member(const struct page *page, const struct profile_member *member,
                         size_t name_width)
{
    const struct profile *profile = page->selection->profile;
    AUTO_FREE char *name = text_safe(profile_text(profile, member->name));
    AUTO_FREE char *type = text_safe(profile_text(profile, member->type));
    size_t width = MAX(name_width, text_width(name));
    size_t room = page->width - MIN(page->width, width + 20);
    AUTO_FREE char *fitted = page_type(page, type, room);
    AUTO_FREE char *text =
        xasprintf("%s%*s  %s", name, (int)(width - text_width(name)), "", fitted);

    print_row(page, INK_PLAIN, member->bit_offset, member->bit_size, text);
}

/* Gives the bits that no member covers. Members overlap in a union. */
static uint64_t print_members(const struct page *page, const struct profile_type *type)
{
    const struct profile *profile = page->selection->profile;
    const struct profile_member *members = &profile->members.items[type->first_member];
    size_t name_width = strlen("Member");
    uint64_t covered = 0, unused = 0;

    for (uint32_t i = 0; i < type->member_count; i++)
        name_width = MAX(name_width, MIN(28, strlen(profile_text(profile, members[i].name))));
    page_print(page, INK_FAINT, "%8s%8s  %-*s  Type", "Offset", "Size", (int)name_width, "Member");
    fputc('\n', page->out);
    for (uint32_t i = 0; i <= type->member_count; i++) {
        bool end = i == type->member_count;
        uint64_t offset = end ? type->size * 8 : members[i].bit_offset;

        if (offset > covered) {
            print_row(page, INK_YELLOW, covered, offset - covered, end ? "[padding]" : "[hole]");
            unused += offset - covered;
        }
        if (end)
            break;
        print_member(page, &members[i], name_width);
        covered = MAX(covered, offset + members[i].bit_size);
    }
    return unused;
}

static int64_t count_objects(const struct selection *selection, const struct profile_type *type)
{
    const struct profile *profile = selection->profile;
    int64_t objects = 0;

    vec_each (sample, &profile->samples) {
        struct metrics metrics = selection_metrics(selection, sample);

        if (sample->type && selection_has_stack(selection, sample->stack) &&
            compare_types(profile, type, &profile->types.items[sample->type - 1]) == 0)
            objects += sample_objects(profile, sample, &metrics, selection->options->metric).count;
    }
    return objects;
}

static void print_type(const struct page *page, const struct profile_type *type)
{
    const struct selection *selection = page->selection;
    AUTO_FREE char *name = text_safe(profile_text(selection->profile, type->name));

    page_print(page, INK_BOLD, "%s, %" PRIu64 " B", name, type->size);
    fputs("\n\n", page->out);
    if (!type->member_count) {
        fputs("No members are known.\n", page->out);
        return;
    }
    uint64_t unused = print_members(page, type);
    int64_t objects = count_objects(selection, type), wasted = (__int128)objects * unused / 8;
    AUTO_FREE char *subject = summary_subject(selection);
    bool sign = selection->profile->is_diff;
    AUTO_FREE char *waste =
        xasprintf("%s B in %s object%s, of the %s", format_count(wasted, sign).text,
                  format_count(objects, sign).text, llabs(objects) == 1 ? "" : "s", subject);

    fprintf(page->out, "\nPadding: %s B of %" PRIu64 " (%s)\n", format_bits(unused).text,
            type->size, format_share(unused, type->size * 8, false).text);
    fputs("Wasted:  ", page->out);
    page_wrap(page, INK_PLAIN, strlen("Wasted:  "), waste);
    if (!objects && !sign && metric_is_live(selection->options->metric))
        fputs("To count objects that were freed, use --metric peak or --metric alloc.\n",
              page->out);
}

int view_layout(FILE *out, const struct profile *profile, const char *name,
                const struct view_options *options, struct error *err)
{
    AUTO_SELECTION struct selection *selection = selection_create(profile, options, err);
    AUTO_VEC VEC(struct profile_type) found = {0};
    enum likeness best = LIKE_WITHOUT_SCOPE_OR_CASE;

    if (!selection)
        return -1;
    vec_each (type, &profile->types) {
        enum likeness like = likeness(profile, type, without_keyword(name));

        if (like > best)
            found.count = 0;
        best = MAX(best, like);
        if (like == best)
            vec_push(&found, *type);
    }
    AUTO_FREE char *debug_problem = profile_debug_problem(profile);

    if (!found.count)
        return fail(err, "no block of this profile is known to hold a '%s'; %s", name,
                    selection->kind > KIND_MMAP ? "the kernel's caches have no layout"
                    : profile->types.count      ? "`table type --metric alloc` lists the types"
                    : debug_problem             ? debug_problem
                                                : "types need debug info, so build with -g");
    struct page page = page_of(out, selection);
    AUTO_SUMMARY struct summary summary = summary_of(selection);

    page_warnings(&page, &summary);
    qsort_r(found.items, found.count, sizeof(*found.items), compare_entries, (void *)profile);
    vec_each (type, &found) {
        if (type > found.items && compare_types(profile, type - 1, type) == 0)
            continue;
        fputs(type > found.items ? "\n" : "", out);
        print_type(&page, type);
    }
    return 0;
}
