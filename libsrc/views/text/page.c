#include "views/text/page.h"

#include <ctype.h>
#include <stdarg.h>
#include <sys/param.h>

#include "views/model/short_name.h"

enum {
    USUAL_WIDTH = 80,
    LEAST_WIDTH = 60
};

struct page page_of(FILE *out, const struct selection *selection)
{
    unsigned width = selection->options->width;

    return (struct page){out, selection, width ? MAX(width, LEAST_WIDTH) : USUAL_WIDTH};
}

void page_print(const struct page *page, enum ink ink, const char *format, ...)
{
    static const char *const codes[] = {"", "1", "2", "31", "32", "33"};
    bool coloured = ink != INK_PLAIN && page->selection->options->colour;
    va_list args;

    if (coloured)
        fprintf(page->out, "\033[%sm", codes[ink]);
    va_start(args, format);
    vfprintf(page->out, format, args);
    va_end(args);
    if (coloured)
        fputs("\033[0m", page->out);
}

void page_wrap(const struct page *page, enum ink ink, size_t column, const char *text)
{
    size_t room = page->width - column;

    while (*text) {
        size_t length = text_prefix_length(text, room);
        const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

        if (space && space > text)
            length = space - text;
        page_print(page, ink, "%.*s", (int)length, text);
        text += length + strspn(text + length, " ");
        if (*text)
            fprintf(page->out, "\n%*s", (int)column, "");
    }
    fputc('\n', page->out);
}

void page_heading(const struct page *page, char *text)
{
    *text = toupper((unsigned char)*text);
    page_wrap(page, INK_BOLD, 0, text);
    fputc('\n', page->out);
}

void page_warnings(const struct page *page, const struct summary *summary)
{
    static const char label[] = "Warning:    ";

    vec_each (warning, &summary->warnings) {
        page_print(page, INK_YELLOW, "%s", label);
        page_wrap(page, INK_YELLOW, strlen(label), *warning);
    }
}

char *page_name(const struct page *page, const char *name, size_t room)
{
    return page->selection->options->full_names ? xstrdup(name) : short_name(name, room);
}

char *page_type(const struct page *page, const char *name, size_t room)
{
    return page->selection->options->full_names ? xstrdup(name) : short_type(name, room);
}

void page_nothing(const struct page *page)
{
    const struct selection *selection = page->selection;
    const struct view_options *options = selection->options;
    const struct metrics *total = &selection->totals[selection->kind];
    AUTO_FREE char *subject = summary_subject(selection);
    const char *advice = "";

    if (total->alloc.count && metric_is_live(options->metric) && !selection->live)
        advice = " To see memory that was freed, use --metric peak or --metric alloc.";
    else if (!metrics_are_zero(&selection->left_out) || !metrics_are_zero(&selection->suppressed))
        advice = " The filters left out some stacks.";
    AUTO_FREE char *text = xasprintf("No %s.%s", subject, advice);

    page_wrap(page, INK_PLAIN, 0, text);
}
