/* The pane below the tree: the selected frame's name, sizes, types and source lines. */
#include <sys/param.h>

#include "base/text.h"
#include "views/browse/browser.h"
#include "views/model/numbers.h"
#include "views/model/short_name.h"

enum {
    AMOUNT_WIDTH = 10,
    SIZES_WIDTH = 26,
    WIDE_SIZES_WIDTH = 36,
    WIDE_SCREEN = 110,
};

struct pane_column {
    const char *title;
    const detail_list *list;
    /* Within `room` columns, if it can be. The caller frees it. */
    char *(*label)(const struct kind_catalog *catalog, const struct detail *detail, size_t room);
    int x, end;
};

static char *size_label(const struct kind_catalog *catalog, const struct detail *detail,
                        size_t room)
{
    const struct size_range *sizes = pool_bytes(&catalog->sizes, detail->id);
    const struct profile *profile = catalog->selection->profile;
    struct number_text size = format_size_range(sizes->min, sizes->max);

    if (profile->lacks & LACKS_SIZES)
        return xstrdup("[unknown]");
    AUTO_FREE char *counted =
        xasprintf("%s x %s", format_count(detail->amount.count, profile->is_diff).text, size.text);

    return detail->amount.count && strlen(counted) <= room ? TAKE(counted) : xstrdup(size.text);
}

static char *type_name(const struct kind_catalog *catalog, const struct detail *detail, size_t room)
{
    return short_type(pool_text(&catalog->types, detail->id), room);
}

/* A path loses its folders, and then its front: the line's number is at the end. */
static char *line_label(const struct kind_catalog *catalog, const struct detail *detail,
                        size_t room)
{
    const char *place = catalog->frames.items[detail->id].place;

    if (!*place)
        return xstrdup("[no debug info]");
    if (text_width(place) > room)
        place = base_name(place);
    if (text_width(place) <= room || room < 2)
        return xstrdup(place);
    return xasprintf("..%s", place + text_prefix_length(place, text_width(place) - room + 2));
}

static void draw_entry(const struct browser *browser, const struct pane_column *column, int y,
                       struct amount amount, unsigned style, const char *label)
{
    enum metric metric = browser->shape.metric;
    struct number_text value = (metric_is_bytes(metric) ? format_size : format_count)(
        amount_value(amount, metric), browser->catalog->profile->is_diff);
    AUTO_FREE char *text = xasprintf("%*s %s", AMOUNT_WIDTH, value.text, label);

    screen_put(y, column->x, column->end, style, text);
}

/* What does not fit is summed in the last line. */
static void draw_column(const struct browser *browser, const struct pane_column *column, int y,
                        size_t lines)
{
    const detail_list *list = column->list;
    size_t shown = list->count > lines ? lines - 1 : list->count;
    size_t room = MAX(column->end - column->x - AMOUNT_WIDTH - 1, 0);
    struct amount rest = {0};

    screen_put(y++, column->x + AMOUNT_WIDTH + 1, column->end, STYLE_FAINT, column->title);
    if (browser->details.node != browser->selected)
        return;
    for (size_t i = 0; i < shown; i++) {
        AUTO_FREE char *label = column->label(browser_catalog(browser), &list->items[i], room);

        draw_entry(browser, column, y++, list->items[i].amount, STYLE_PLAIN, label);
    }
    for (size_t i = shown; i < list->count; i++)
        amount_add(&rest, list->items[i].amount);
    AUTO_FREE char *others =
        xasprintf("[%s others]", format_count(list->count - shown, false).text);

    if (shown < list->count)
        draw_entry(browser, column, y, rest, STYLE_FAINT, others);
}

static void draw_name(const struct browser *browser, int y)
{
    const struct node *node = browser->selected;
    bool is_self = node->function == FUNCTION_SELF;
    const struct catalog_function *function =
        &browser_catalog(browser)
             ->functions.items[is_self ? node->parent->function : node->function];
    AUTO_FREE char *tail = xasprintf("%s%s%s", is_self ? " [self]" : "",
                                     *function->module ? "  in " : "", function->module);
    size_t room = MAX(screen_width() - 2 - (int)text_width(tail), 0);
    AUTO_FREE char *name = text_width(function->name) <= room ? xstrdup(function->name)
                                                              : short_name(function->name, room);
    int x = screen_put(y, 1, screen_width(), STYLE_INVERSE | STYLE_BOLD, name);

    screen_put(y, x, screen_width(), STYLE_INVERSE, tail);
}

void draw_pane(const struct browser *browser, int y, int height)
{
    int width = screen_width();
    int types = MIN(width < WIDE_SCREEN ? SIZES_WIDTH : WIDE_SIZES_WIDTH, width / 3);
    int lines = (types + width) / 2;
    const struct pane_column columns[] = {
        {"Sizes", &browser->details.sizes, size_label, 0, types},
        {"Types", &browser->details.types, type_name, types, lines},
        {"Lines", &browser->details.lines, line_label, lines, width},
    };

    screen_fill(y, STYLE_INVERSE);
    if (!browser->selected->depth)
        return;
    draw_name(browser, y);
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        draw_column(browser, &columns[i], y + 1, height - 2);
}
