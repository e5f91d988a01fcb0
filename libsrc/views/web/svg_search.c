#include "views/web/svg_search.h"

#include <inttypes.h>
#include <sys/param.h>

#include "views/text/escape.h"

enum {
    MAX_BYTES = 6 << 20 /* libxml2 refuses a text of 10 MB */
};

struct name {
    uint32_t frame;
    int64_t weight;
    const struct merged_stack *last_seen_in;
};

static int64_t weight_of(const struct stack_set *set, const struct merged_stack *stack)
{
    return llabs(metric_value(set->selection->options->metric, &stack->metrics));
}

static int compare_names(const void *left, const void *right)
{
    const struct name *a = left, *b = right;

    return COMPARE(b->weight, a->weight) ?: COMPARE(a->frame, b->frame);
}

/* One for each of the set's frames, heaviest first. */
static struct name *weigh_names(const struct stack_set *set)
{
    struct name *names = xcalloc(set->frames.count, sizeof(*names));

    vec_each (stack, &set->stacks) {
        for (uint32_t level = 0; level < stack->depth; level++) {
            uint32_t frame = stack_frame(set, stack, level);

            if (names[frame].last_seen_in != stack)
                names[frame] =
                    (struct name){frame, names[frame].weight + weight_of(set, stack), stack};
        }
    }
    qsort(names, set->frames.count, sizeof(*names), compare_names);
    return names;
}

struct text {
    VEC(char) bytes;
};

static void put_base36(struct text *text, uint64_t number)
{
    if (number >= 36)
        put_base36(text, number / 36);
    vec_push(&text->bytes, "0123456789abcdefghijklmnopqrstuvwxyz"[number % 36]);
}

static void print_stacks(FILE *out, const struct stack_set *set, const uint32_t *lines, size_t room)
{
    AUTO_VEC struct text text = {0};
    const struct merged_stack *before = NULL;

    vec_each (stack, &set->stacks) {
        uint32_t level = 0;

        if (!weight_of(set, stack))
            continue;
        while (before && level < MIN(before->depth, stack->depth) &&
               stack_frame(set, before, level) == stack_frame(set, stack, level))
            level++;
        put_base36(&text, weight_of(set, stack));
        vec_push(&text.bytes, ' ');
        put_base36(&text, level);
        for (; level < stack->depth; level++) {
            vec_push(&text.bytes, ' ');
            put_base36(&text, lines[stack_frame(set, stack, level)]);
        }
        vec_push(&text.bytes, '\n');
        if (text.bytes.count > room)
            return;
        before = stack;
    }
    fprintf(out, "<metadata id=\"stacks\">%.*s</metadata>\n", (int)text.bytes.count,
            text.bytes.items);
}

void svg_print_search_data(FILE *out, const struct stack_set *set)
{
    AUTO_FREE struct name *names = weigh_names(set);
    AUTO_FREE uint32_t *lines = xcalloc(set->frames.count, sizeof(*lines));
    size_t count = 0, bytes = 0;

    for (; count < set->frames.count && names[count].weight; count++) {
        bytes += strlen(set->frames.items[names[count].frame].name) + sizeof("1000000 ");
        if (bytes > MAX_BYTES)
            break;
        lines[names[count].frame] = count;
    }
    fprintf(out, "<metadata id=\"names\" data-complete=\"%s\">", bytes > MAX_BYTES ? "no" : "yes");
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%" PRId64 " ", names[i].weight);
        markup_print(out, set->frames.items[names[i].frame].name);
        fputc('\n', out);
    }
    fputs("</metadata>\n", out);
    if (bytes <= MAX_BYTES)
        print_stacks(out, set, lines, MAX_BYTES - bytes);
}
