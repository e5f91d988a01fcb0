#include "views/web/html_history.h"

#include <inttypes.h>
#include <sys/param.h>

#include "views/model/stack_set.h"
#include "views/text/escape.h"

enum {
    HISTORY_BYTES = 1 << 20
};

/* A change of the history, as a difference; or else what a sample held at the peak. */
struct step {
    uint32_t stack; /* the set's */
    uint32_t moment;
    struct amount more;
    int64_t peak_bytes;
};

typedef VEC(struct step) step_vec;

/* The steps of one stack. */
struct course {
    const struct step *first, *end;
    int64_t most_bytes, peak_bytes;
};

struct printer {
    FILE *out;
    const struct stack_set *set;
    size_t bytes;
    uint32_t *number_of;  /* by frame of the set: 1 + its place in `frames`, or 0 */
    VEC(uint32_t) frames; /* those that were used */
};

static int by_stack_and_moment(const void *left, const void *right)
{
    const struct step *a = left, *b = right;

    return COMPARE(a->stack, b->stack) ?: COMPARE(a->moment, b->moment);
}

static void list_steps(const struct stack_set *set, step_vec *steps)
{
    const struct profile *profile = set->selection->profile;
    AUTO_FREE struct amount *held = xcalloc(profile->samples.count + 1, sizeof(*held));

    vec_each (change, &profile->history) {
        uint32_t stack = set->stack_of[profile->samples.items[change->sample].stack];
        struct amount was = TAKE_LEAVING(held[change->sample], change->live);

        if (stack != NO_STACK)
            vec_push(steps, {stack,
                             change->moment,
                             {change->live.bytes - was.bytes, change->live.count - was.count},
                             0});
    }
    vec_each (sample, &profile->samples)
        if (sample->metrics.peak.bytes && set->stack_of[sample->stack] != NO_STACK)
            vec_push(steps,
                     {set->stack_of[sample->stack], .peak_bytes = sample->metrics.peak.bytes});
    vec_sort(steps, by_stack_and_moment);
}

static struct course course_from(const struct step *first, const struct step *end)
{
    struct course course = {first, first, 0, 0};

    for (int64_t held = 0; course.end < end && course.end->stack == first->stack; course.end++) {
        held += course.end->more.bytes;
        course.peak_bytes += course.end->peak_bytes;
        course.most_bytes = MAX(course.most_bytes, MAX(held, course.peak_bytes));
    }
    return course;
}

static int by_most_bytes(const void *left, const void *right)
{
    const struct course *a = left, *b = right;

    return COMPARE(b->most_bytes, a->most_bytes) ?: COMPARE(a->first, b->first);
}

static void add_course(struct amount *by_moment, const struct course *course)
{
    for (const struct step *step = course->first; step < course->end; step++)
        amount_add(&by_moment[step->moment], step->more);
}

/* For each moment with a change: its index, and how many more bytes and blocks are held. */
static void print_steps(struct printer *printer, const struct amount *by_moment)
{
    const char *separator = "";

    fputc('[', printer->out);
    for (int moment = 0; moment < HISTORY_MOMENTS; moment++)
        if (by_moment[moment].bytes || by_moment[moment].count)
            printer->bytes +=
                fprintf(printer->out, "%s%d,%" PRId64 ",%" PRId64, TAKE_LEAVING(separator, ","),
                        moment, by_moment[moment].bytes, by_moment[moment].count);
    fputc(']', printer->out);
}

static void print_course(struct printer *printer, const struct course *course)
{
    const struct merged_stack *stack = &printer->set->stacks.items[course->first->stack];
    struct amount by_moment[HISTORY_MOMENTS] = {0};

    printer->bytes += fprintf(printer->out, "%s[[", printer->bytes ? ",\n" : "");
    for (uint32_t level = 0; level < stack->depth; level++) {
        uint32_t frame = stack_frame(printer->set, stack, level);

        if (!printer->number_of[frame]) {
            vec_push(&printer->frames, frame);
            printer->number_of[frame] = printer->frames.count;
            printer->bytes += strlen(printer->set->frames.items[frame].name) +
                              strlen(printer->set->frames.items[frame].module) +
                              sizeof("['','',0]");
        }
        printer->bytes +=
            fprintf(printer->out, level ? ",%u" : "%u", printer->number_of[frame] - 1);
    }
    add_course(by_moment, course);
    fputs("],", printer->out);
    print_steps(printer, by_moment);
    printer->bytes += fprintf(printer->out, ",%" PRId64 "]", course->peak_bytes);
}

static void print_frames(const struct printer *printer)
{
    vec_each (index, &printer->frames) {
        const struct view_frame *frame = &printer->set->frames.items[*index];

        fputs(index == printer->frames.items ? "[" : ",[", printer->out);
        markup_print_json(printer->out, frame->name);
        fputc(',', printer->out);
        markup_print_json(printer->out, frame->module);
        fprintf(printer->out, ",%d,%d]", frame->role,
                map_find(&printer->set->own_frames, *index) != NULL);
    }
}

static void print_stacks(FILE *out, const struct stack_set *set)
{
    AUTO_FREE uint32_t *number_of = xcalloc(set->frames.count + 1, sizeof(*number_of));
    struct printer printer = {out, set, .number_of = number_of};
    AUTO_VEC step_vec steps = {0};
    AUTO_VEC VEC(struct course) courses = {0};
    struct amount folded[HISTORY_MOMENTS] = {0};
    int64_t folded_peak = 0;

    list_steps(set, &steps);
    for (size_t next = 0; next < steps.count; next = vec_last(&courses)->end - steps.items)
        vec_push(&courses, course_from(steps.items + next, steps.items + steps.count));
    vec_sort(&courses, by_most_bytes);
    fputs("\"stacks\":[", out);
    vec_each (course, &courses) {
        if (printer.bytes < HISTORY_BYTES) {
            print_course(&printer, course);
        } else {
            add_course(folded, course);
            folded_peak += course->peak_bytes;
        }
    }
    fputs("],\n\"folded\":", out);
    print_steps(&printer, folded);
    fprintf(out, ",\"foldedPeak\":%" PRId64 ",\n\"frames\":[", folded_peak);
    print_frames(&printer);
    fputc(']', out);
    vec_deinit(&printer.frames);
}

/* Of all the kind's stacks, whatever the filters, as the timeline is. */
static void print_totals(FILE *out, const struct profile *profile, enum memory_kind kind)
{
    AUTO_FREE int64_t *held = xcalloc(profile->samples.count + 1, sizeof(*held));
    int64_t more[HISTORY_MOMENTS] = {0}, total = 0;

    vec_each (change, &profile->history)
        if (profile->stacks.items[profile->samples.items[change->sample].stack].kind == kind)
            more[change->moment] +=
                change->live.bytes - TAKE_LEAVING(held[change->sample], change->live.bytes);
    for (size_t moment = 0; moment < profile->moments.count; moment++) {
        total += more[moment];
        fprintf(out, "%s%" PRId64, moment ? "," : "\"totals\":[", total);
    }
    fputs("],\n", out);
}

void html_print_history(FILE *out, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    struct view_options options = *selection->options;
    struct selection whole_stacks = *selection;

    if (!profile->moments.count) {
        fputs("null", out);
        return;
    }
    options.sizes = options.types = false;
    whole_stacks.options = &options;
    AUTO_STACK_SET struct stack_set *set =
        stack_set_create(&whole_stacks, STACKS_ANY_METRIC | STACKS_JUDGE_OWN);

    vec_each (time, &profile->moments)
        fprintf(out, "%s%" PRIu64, time == profile->moments.items ? "{\"times\":[" : ",", *time);
    fputs("],\n", out);
    print_totals(out, profile, selection->kind);
    print_stacks(out, set);
    fputc('}', out);
}
