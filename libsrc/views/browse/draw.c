/* The screen from top to bottom: title, choices, a warning, the tree, the pane and the keys. */
#include <ctype.h>
#include <sys/param.h>

#include "base/text.h"
#include "views/browse/browser.h"
#include "views/model/numbers.h"
#include "views/model/short_name.h"

enum {
    KEY_LINES = 2,
    LEAST_PANE_LINES = 6,
    LEAST_TREE_LINES = 4,
    LEAST_NAME_ROOM = 24,
    RULE_ROOM = 20,
    LABEL_WIDTH = 14,
};

static int put(int y, int x, unsigned style, const char *text)
{
    return screen_put(y, x, screen_width(), style, text);
}

static void draw_title(const struct browser *browser)
{
    const struct profile *profile = browser->catalog->profile;
    struct selection selection = *browser_catalog(browser)->selection;

    selection.options = &(struct view_options){.metric = browser->shape.metric};
    AUTO_FREE char *subject = summary_subject(&selection);
    AUTO_FREE char *amount = format_amount(profile, browser->tree.root.amount);
    AUTO_FREE char *title = xasprintf("%s: %s", subject, amount);
    AUTO_FREE char *origin = text_safe(profile_text(
        profile, profile->is_diff || !profile->command ? profile->name : profile->command));

    *title = toupper((unsigned char)*title);
    screen_fill(0, STYLE_INVERSE);
    put(0, put(0, 1, STYLE_INVERSE | STYLE_BOLD, title) + 3, STYLE_INVERSE, origin);
}

static int put_choice(int x, const char *label, const char *value)
{
    AUTO_FREE char *text =
        text_width(value) > RULE_ROOM ? short_name(value, RULE_ROOM) : xstrdup(value);

    x = put(1, x, *value ? STYLE_FAINT : STYLE_PLAIN, label);
    return put(1, x + !!*value, STYLE_PLAIN, text) + 2;
}

/* All that makes the tree differ from the plain one. */
static void draw_choices(const struct browser *browser)
{
    const struct search *search = &browser->search;
    const struct catalog_function *functions = browser_catalog(browser)->functions.items;
    int x = put_choice(1, browser->shape.inverted ? "inverted" : "top-down", "");

    if (browser->is_live)
        x = put_choice(x, browser->is_paused ? "paused" : "recording",
                       format_duration(browser->catalog->profile->duration_ns).text);
    if (browser->shape.own)
        x = put_choice(x, "own code", "");
    if (search->text)
        x = put_choice(x, "search", search->text);
    if (search->text && !search_is_scanning(search, &browser->tree))
        x = put_choice(x - 1, "in",
                       format_share(search->weight, browser->tree.root.weight, false).text);
    if (browser->top->depth)
        x = put_choice(x, "zoom", functions[browser->top->function].name);
    vec_each (rule, &browser->trims.list) {
        AUTO_FREE char *text = text_safe(rule->text);

        if (rule->mark == FUNCTION_IS_SKIPPED || rule == trims_root(&browser->trims))
            x = put_choice(x, rule->mark == FUNCTION_IS_ROOT ? "from" : "skip", text);
    }
    if (browser->is_busy)
        put(1, screen_width() - (int)strlen(" working "), STYLE_YELLOW, " working ");
}

/* Gives the number of lines that it took. */
static int draw_warning(const struct summary *summary, int y)
{
    if (!summary->warnings.count)
        return 0;
    AUTO_FREE char *text = xasprintf("Warning: %s", summary->warnings.items[0]);
    const char *more = "... (a shows all)";
    int end = put(y, 1, STYLE_YELLOW, text);

    if (summary->warnings.count > 1 || end == screen_width())
        put(y, MIN(end, screen_width() - (int)strlen(more)), STYLE_YELLOW, more);
    return 1;
}

/* The widths of the figures; 0 for one that the metric does not have. */
struct figures {
    int share, bytes, count;
};

static struct figures figures_of(const struct browser *browser)
{
    struct amount_columns columns =
        catalog_columns(browser_catalog(browser), browser->shape.metric);
    bool sign = browser->catalog->profile->is_diff;
    size_t digits = strlen("Blocks");

    for (size_t i = 0; i < browser->page_rows && browser->first_row + i < browser->rows.count; i++)
        digits =
            MAX(digits,
                strlen(format_count(browser->rows.items[browser->first_row + i]->amount.count, sign)
                           .text));
    digits = MAX(digits, strlen(format_count(browser->tree.root.amount.count, sign).text));
    return (struct figures){strlen(" 100.00%") + sign,
                            columns.bytes ? strlen(" 1023.9 KiB") + sign : 0,
                            columns.counts ? digits + 2 : 0};
}

static int put_figures(int y, struct figures widths, unsigned share_style, unsigned style,
                       const char *const texts[3])
{
    AUTO_FREE char *share = xasprintf("%*s", widths.share, texts[0]);
    AUTO_FREE char *rest = xasprintf("%*s%*s  ", widths.bytes, widths.bytes ? texts[1] : "",
                                     widths.count, widths.count ? texts[2] : "");

    return put(y, put(y, 0, share_style, share), style, rest);
}

/* As `report` has them. */
static unsigned share_style(const struct browser *browser, int64_t value)
{
    int64_t whole = browser->tree.root.weight;

    if (browser->catalog->profile->is_diff)
        return value > 0 ? STYLE_RED : value < 0 ? STYLE_GREEN : STYLE_PLAIN;
    return value >= whole / 5 ? STYLE_RED : value >= whole / 20 ? STYLE_YELLOW : STYLE_PLAIN;
}

/* `shift` columns of indentation are off the screen. */
static void draw_row(struct browser *browser, struct node *node, int y, struct figures widths,
                     int shift)
{
    const struct catalog_function *function =
        &browser_catalog(browser)->functions.items[node->function];
    unsigned inverse = node == browser->selected ? STYLE_INVERSE : 0;
    bool sign = browser->catalog->profile->is_diff;
    int64_t value = amount_value(node->amount, browser->shape.metric);
    struct number_text share = format_share(value, browser->tree.root.weight, sign);
    struct number_text bytes = format_size(node->amount.bytes, sign);
    struct number_text count = format_count(node->amount.count, sign);

    screen_fill(y, inverse);
    int x = put_figures(y, widths, share_style(browser, value) | inverse, inverse,
                        (const char *[]){share.text, bytes.text, count.text});

    put(y, 0, inverse, inverse ? ">" : "");
    put(y, x - 1, STYLE_FAINT | inverse, (int)node->indent < shift ? "<" : "");
    x += MAX(MIN((int)node->indent - shift, screen_width() - x - LEAST_NAME_ROOM), 0);
    x = put(y, x, inverse,
            !lazy_tree_has_children(&browser->tree, node) ? "  "
            : browser_is_unfolded(browser, node)          ? "- "
                                                          : "+ ");
    AUTO_FREE char *name = node->function == FUNCTION_SELF && browser->shape.inverted
                               ? xstrdup("[no caller]")
                               : short_name(function->name, MAX(screen_width() - x, 0));

    put(y, x,
        inverse | (search_matches(&browser->search, node) ? STYLE_MATCH
                   : function->is_own                     ? STYLE_PLAIN
                                                          : STYLE_FAINT),
        name);
}

/* Keeps the selection in view, with a few rows on either side of it. */
static void scroll_to_selection(struct browser *browser)
{
    size_t height = browser->page_rows, margin = height / 4, row = browser->selected_row;
    size_t least = MAX(row + margin + 1, height) - height, most = MAX(row, margin) - margin;

    browser->first_row = MIN(MAX(browser->first_row, least), most);
    browser->first_row = MIN(browser->first_row, MAX(browser->rows.count, height) - height);
}

/* As little indentation as the rows in view need, and room for the selected row's name. */
static int shift_of(const struct browser *browser, size_t shown, int room)
{
    int least = browser->selected->indent;

    for (size_t i = 0; i < shown; i++)
        least = MIN(least, (int)browser->rows.items[browser->first_row + i]->indent);
    return MAX(least, (int)browser->selected->indent - room / 3);
}

static void draw_tree(struct browser *browser, int y, int height)
{
    browser->page_rows = MAX(height - 1, 1);
    if (!browser->is_seeking)
        scroll_to_selection(browser);
    size_t first = browser->first_row;
    size_t shown = MIN(browser->page_rows, MAX(browser->rows.count, first) - first);
    struct figures widths = figures_of(browser);
    int x = put_figures(y, widths, STYLE_FAINT, STYLE_FAINT,
                        (const char *[]){"Share", "Bytes", "Blocks"});
    int shift = shift_of(browser, shown, screen_width() - x);

    put(y++, x, STYLE_FAINT, browser->shape.inverted ? "Function, then its callers" : "Function");
    for (size_t i = 0; i < shown; i++)
        draw_row(browser, browser->rows.items[first + i], y + i, widths, shift);
    if (!browser->rows.count && !browser->is_busy)
        put(y + 1, 1, STYLE_PLAIN,
            browser->shape.has_roots ? "No stack has that function. Press u to undo the from."
                                     : "Nothing to show. Press m for another metric, or K for "
                                       "another kind.");
}

/* A page of labelled text, which scrolls. */
struct text_page {
    int y, end;    /* where the next line goes, and the line after the last */
    size_t skip;   /* lines still to pass over */
    size_t length; /* lines so far */
};

static void add_entry(struct text_page *page, const char *label, const char *text)
{
    size_t room = MAX(screen_width() - LABEL_WIDTH, 1);

    for (; *text; label = "", page->length++) {
        size_t length = text_prefix_length(text, room);
        const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

        length = space && space > text ? (size_t)(space - text) : length;
        AUTO_FREE char *line = xasprintf("%.*s", (int)length, text);

        text += length + strspn(text + length, " ");
        if (page->length < page->skip || page->y >= page->end)
            continue;
        put(page->y, 1, STYLE_BOLD, label);
        put(page->y++, LABEL_WIDTH, STYLE_PLAIN, line);
    }
}

static void add_entries(struct text_page *page, const struct browser *browser,
                        const struct summary *summary)
{
    if (browser->page == PAGE_HELP) {
        for (const struct binding *binding = bindings; binding->act; binding++)
            if (binding->names)
                add_entry(page, binding->names, binding->meaning);
        return;
    }
    vec_each (warning, &summary->warnings)
        add_entry(page, "Warning", *warning);
    vec_each (line, &summary->lines)
        add_entry(page, line->label, line->text);
}

static void draw_text_page(struct browser *browser, const struct summary *summary)
{
    int last = screen_height() - 1;
    struct text_page measured = {0};

    add_entries(&measured, browser, summary);
    browser->page_rows = MAX(last - 2, 1);
    browser->first_line =
        MIN(browser->first_line, MAX(measured.length, browser->page_rows) - browser->page_rows);
    add_entries(&(struct text_page){2, last, browser->first_line, 0}, browser, summary);
    screen_fill(last, STYLE_INVERSE);
    put(last, 1, STYLE_INVERSE,
        measured.length > browser->page_rows ? "Up and Down scroll. Any other key goes back."
                                             : "q or Esc goes back.");
    screen_end(last, 0, false);
}

/* Pairs of a key and its meaning, up to a NULL. */
static void draw_keys(int y, const char *const *words)
{
    for (int x = 1; *words; words += 2)
        x = put(y, put(y, x, STYLE_BOLD, words[0]) + 1, STYLE_PLAIN, words[1]) + 2;
}

static void draw_foot(const struct browser *browser)
{
    static const char *const upper[] = {"Enter", "fold", "e", "expand", "z", "zoom",
                                        "Z",     "out",  "i", "invert", "/", "search",
                                        "n",     "next", "?", "help",   NULL};
    static const char *const lower[] = {"m",   "metric", "b",    "blocks", "K",    "kind", "o",
                                        "own", "f",      "from", "s",      "skip", "u",    "undo",
                                        "a",   "about",  "q",    "quit",   NULL};
    const struct question *question = &browser->question;
    int y = screen_height() - 1, x = 0;

    draw_keys(y - 1, upper);
    if (question->label) {
        AUTO_FREE char *typed =
            xasprintf("%.*s", (int)question->typed.count, question->typed.items ?: "");

        x = put(y, 1, STYLE_BOLD, question->label);
        size_t room = MAX(screen_width() - x - 1, 0), width = text_width(typed);

        x = put(y, x, STYLE_PLAIN, typed + text_prefix_length(typed, width - MIN(width, room)));
    } else if (browser->message) {
        put(y, 1, STYLE_YELLOW, browser->message);
    } else {
        draw_keys(y, lower);
    }
    screen_end(y, x, question->label);
}

/* `room` is for the tree and the pane together. */
static int pane_height(const struct browser *browser, int room)
{
    if (browser->pane == PANE_HIDDEN || room < LEAST_PANE_LINES + LEAST_TREE_LINES)
        return 0;
    return MAX(browser->pane == PANE_LARGE ? room * 3 / 5 : room / 4, LEAST_PANE_LINES);
}

void browser_draw(struct browser *browser)
{
    const struct summary *summary =
        catalog_summary(browser_catalog(browser), browser->shape.metric);

    screen_begin();
    draw_title(browser);
    if (browser->page != PAGE_TREE) {
        draw_text_page(browser, summary);
        return;
    }
    draw_choices(browser);
    int y = 2 + draw_warning(summary, 2), room = screen_height() - KEY_LINES - y;
    int pane = pane_height(browser, room);

    draw_tree(browser, y, room - pane);
    if (pane)
        draw_pane(browser, y + room - pane, pane);
    draw_foot(browser);
}
