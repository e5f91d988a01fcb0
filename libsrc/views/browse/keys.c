/* What each key does. One table feeds both the dispatch and the page of help. */
#include <limits.h>
#include <sys/param.h>
#include <wctype.h>

#include "views/browse/browser.h"
#include "views/model/expressions.h"

enum {
    MAX_TYPED = 4096
};

static size_t moved(size_t from, ssize_t by, size_t last)
{
    return MIN((size_t)MAX((ssize_t)from + by, 0), last);
}

/* A page of text scrolls, and is kept within its end when it is drawn. */
static void move_by(struct browser *browser, ssize_t rows)
{
    if (browser->page != PAGE_TREE)
        browser->first_line = moved(browser->first_line, rows, INT_MAX);
    else if (browser->rows.count)
        browser_select(
            browser,
            browser->rows.items[moved(browser->selected_row, rows, browser->rows.count - 1)]);
}

static void go_up(struct browser *browser)
{
    move_by(browser, -1);
}

static void go_down(struct browser *browser)
{
    move_by(browser, 1);
}

static void page_up(struct browser *browser)
{
    move_by(browser, -(ssize_t)browser->page_rows);
}

static void page_down(struct browser *browser)
{
    move_by(browser, browser->page_rows);
}

static void go_first(struct browser *browser)
{
    move_by(browser, -INT_MAX);
}

static void go_last(struct browser *browser)
{
    move_by(browser, INT_MAX);
}

static bool shows_children(struct browser *browser)
{
    return browser_is_unfolded(browser, browser->selected) &&
           lazy_tree_has_children(&browser->tree, browser->selected);
}

static void toggle(struct browser *browser)
{
    browser_select(browser, browser->selected);
    browser->unfolding = NULL;
    if (shows_children(browser))
        map_remove(&browser->unfolded, browser->selected->key);
    else
        browser_unfold(browser, browser->selected);
}

static void unfold(struct browser *browser)
{
    if (shows_children(browser))
        go_down(browser);
    else
        toggle(browser);
}

static void fold(struct browser *browser)
{
    if (shows_children(browser))
        toggle(browser);
    else if (browser->selected->depth > MAX(browser->top->depth, 1))
        browser_select(browser, browser->selected->parent);
}

static void unfold_largest(struct browser *browser)
{
    browser_select(browser, browser->selected);
    browser->unfolding = browser->selected;
}

static void fold_all(struct browser *browser)
{
    map_deinit(&browser->unfolded);
    browser->unfolded = (struct map){0};
    browser->unfolding = NULL;
    browser_unfold(browser, browser->top);
    while (browser->selected->depth > browser->top->depth + 1)
        browser->selected = browser->selected->parent;
    browser_select(browser, browser->selected);
}

static void zoom_in(struct browser *browser)
{
    browser->top = browser->selected;
    browser_unfold(browser, browser->top);
    browser_select(browser, browser->selected);
}

static void zoom_out(struct browser *browser)
{
    browser->top = browser->top->depth > 1 ? browser->top->parent : &browser->tree.root;
    browser_select(browser, browser->selected);
}

static void reset(struct browser *browser)
{
    search_set(&browser->search, NULL);
    browser->top = &browser->tree.root;
    browser_select(browser, browser->selected);
}

static void invert(struct browser *browser)
{
    browser->shape.inverted ^= true;
    browser_reshape(browser);
}

static void switch_own(struct browser *browser)
{
    browser->shape.own ^= true;
    browser_reshape(browser);
}

/* Bytes and their count are one stop, and the choice between them is kept. */
static void turn_metric(struct browser *browser, int by)
{
    int64_t *const *values = browser_catalog(browser)->values;
    enum metric now = browser->shape.metric, next = metric_first(now);

    do
        next = (next + METRIC_COUNT + by) % METRIC_COUNT;
    while (next != metric_first(now) && (next != metric_first(next) || !values[next]));
    if (next == metric_first(now)) {
        browser_tell(browser, "There is no other metric to show.");
        return;
    }
    browser->shape.metric =
        now != metric_first(now) && values[metric_last(next)] ? metric_last(next) : next;
    browser_rebuild(browser);
}

static void next_metric(struct browser *browser)
{
    turn_metric(browser, 1);
}

static void previous_metric(struct browser *browser)
{
    turn_metric(browser, -1);
}

static void switch_unit(struct browser *browser)
{
    enum metric now = browser->shape.metric;
    enum metric other = now == metric_first(now) ? metric_last(now) : metric_first(now);

    if (other == now || !browser_catalog(browser)->values[other]) {
        browser_tell(browser, "This metric has only %s.",
                     metric_is_bytes(now) ? "bytes" : "blocks");
        return;
    }
    browser->shape.metric = other;
    browser_rebuild(browser);
}

static void next_kind(struct browser *browser)
{
    enum memory_kind before = browser->kind;

    do
        browser->kind = (browser->kind + 1) % KIND_COUNT;
    while (!browser_catalog(browser));
    if (browser->kind == before)
        browser_tell(browser, "This profile has only %s memory.", memory_kind_names[before]);
    else
        browser_rebuild(browser);
}

static void mark_selected(struct browser *browser, enum function_mark mark)
{
    const struct node *node = browser->selected;

    if (node->depth && node->function == FUNCTION_SELF)
        node = node->parent;
    const struct catalog_function *function =
        &browser_catalog(browser)->functions.items[node->function];
    AUTO_FREE char *name = xasprintf("%.*s", (int)function->name_length, function->name);

    if (!function->is_code) {
        browser_tell(browser, "Select a function first.");
        return;
    }
    trims_add(&browser->trims, mark, name, true);
    browser_reshape(browser);
}

static void from_selected(struct browser *browser)
{
    mark_selected(browser, FUNCTION_IS_ROOT);
}

static void skip_selected(struct browser *browser)
{
    mark_selected(browser, FUNCTION_IS_SKIPPED);
}

static void mark_matches(struct browser *browser, enum function_mark mark, const char *text)
{
    struct error err;

    if (!*text)
        return;
    if (expressions_check(mark == FUNCTION_IS_ROOT ? "--from" : "--skip",
                          (struct text_list){&text, 1}, &err) < 0) {
        browser_tell(browser, "%s", err.message);
        return;
    }
    trims_add(&browser->trims, mark, text, false);
    browser_reshape(browser);
}

static void answer_from(struct browser *browser, const char *text)
{
    mark_matches(browser, FUNCTION_IS_ROOT, text);
}

static void answer_skip(struct browser *browser, const char *text)
{
    mark_matches(browser, FUNCTION_IS_SKIPPED, text);
}

static void undo(struct browser *browser)
{
    if (trims_undo(&browser->trims))
        browser_reshape(browser);
    else
        browser_tell(browser, "There is no from or skip to undo.");
}

/* From the top, where the largest match comes first. */
static void answer_search(struct browser *browser, const char *text)
{
    search_set(&browser->search, text);
    search_restart(&browser->search, &browser->tree);
    search_begin_walk(&browser->search, browser->top, false);
}

static void go_to_match(struct browser *browser, bool backwards)
{
    if (!browser->search.text)
        browser_tell(browser, "Search with / first.");
    search_begin_walk(&browser->search, browser->selected, backwards);
}

static void next_match(struct browser *browser)
{
    go_to_match(browser, false);
}

static void previous_match(struct browser *browser)
{
    go_to_match(browser, true);
}

static void ask(struct browser *browser, const char *label,
                void (*answer)(struct browser *browser, const char *text))
{
    browser->question.label = label;
    browser->question.answer = answer;
    browser->question.typed.count = 0;
}

static void ask_search(struct browser *browser)
{
    ask(browser, "Search: ", answer_search);
}

static void ask_from(struct browser *browser)
{
    ask(browser, "From (regex): ", answer_from);
}

static void ask_skip(struct browser *browser)
{
    ask(browser, "Skip (regex): ", answer_skip);
}

static void resize_pane(struct browser *browser)
{
    browser->pane = (browser->pane + 1) % PANE_SIZE_COUNT;
}

static void switch_pause(struct browser *browser)
{
    browser->is_paused ^= true;
    if (!browser->is_live)
        browser_tell(browser, "Only an open window refreshes.");
}

static void show_help(struct browser *browser)
{
    browser->page = PAGE_HELP;
    browser->first_line = 0;
}

static void show_summary(struct browser *browser)
{
    browser->page = PAGE_SUMMARY;
    browser->first_line = 0;
}

static void quit(struct browser *browser)
{
    browser->has_quit = true;
}

/* The first rows scroll a page of text too. */
enum {
    SCROLLING_BINDINGS = 6
};

const struct binding bindings[] = {
    {{PRESS_UP, 'k'},
     go_up,
     "Up Down k j",
     "move; PgUp PgDn by a screen, Home End g G to the ends"},
    {{PRESS_DOWN, 'j'}, go_down, NULL, NULL},
    {{PRESS_PAGE_UP}, page_up, NULL, NULL},
    {{PRESS_PAGE_DOWN}, page_down, NULL, NULL},
    {{PRESS_HOME, 'g'}, go_first, NULL, NULL},
    {{PRESS_END, 'G'}, go_last, NULL, NULL},
    {{PRESS_ENTER, ' ', '+'}, toggle, "Enter Space", "unfold or fold"},
    {{PRESS_RIGHT, 'l'}, unfold, "Right l", "unfold, or go down into it"},
    {{PRESS_LEFT, 'h', '-'}, fold, "Left h", "fold, or go to the row that it is under"},
    {{'e'}, unfold_largest, "e c", "unfold along the largest path; fold all"},
    {{'c'}, fold_all, NULL, NULL},
    {{'z'}, zoom_in, "z Z", "zoom in on the row; zoom out by one level"},
    {{'Z', PRESS_BACKSPACE}, zoom_out, NULL, NULL},
    {{'i'}, invert, "i", "invert: from the allocating functions up through their callers"},
    {{'/'}, ask_search, "/ n N", "search for a part of a name; the next and the previous match"},
    {{'n'}, next_match, NULL, NULL},
    {{'N'}, previous_match, NULL, NULL},
    {{PRESS_ESCAPE}, reset, "Esc", "end the zoom and the search"},
    {{'m'}, next_metric, "m M", "the next and the previous metric"},
    {{'M'}, previous_metric, NULL, NULL},
    {{'b'}, switch_unit, "b", "go by bytes or by blocks"},
    {{'K'}, next_kind, "K", "the next kind of memory"},
    {{'o'}, switch_own, "o", "only the program's own code, as --own"},
    {{'f'}, from_selected, "f F", "make this function the root, as --from; or type a regex"},
    {{'F'}, ask_from, NULL, NULL},
    {{'s'},
     skip_selected,
     "s S",
     "charge this function to its callers, as --skip; or type a regex"},
    {{'S'}, ask_skip, NULL, NULL},
    {{'u'}, undo, "u", "undo the latest from or skip"},
    {{'d'}, resize_pane, "d", "make the pane of details large, hidden or small"},
    {{'a'}, show_summary, "a", "about the profile: its summary, and all its warnings"},
    {{'p'}, switch_pause, "p", "pause or resume the refreshing of an open window"},
    {{'?', PRESS_F1}, show_help, NULL, NULL},
    {{'q', 'Q'}, quit, "q", "quit"},
    {{0}, NULL, NULL, NULL},
};

static const struct binding *binding_of(int key)
{
    for (const struct binding *binding = bindings; binding->act; binding++)
        for (size_t i = 0; key && i < ARRAY_SIZE(binding->keys); i++)
            if (binding->keys[i] == key)
                return binding;
    return NULL;
}

static void type_key(struct browser *browser, int key)
{
    struct question *question = &browser->question;
    char bytes[MB_LEN_MAX];

    if (key == PRESS_ENTER) {
        vec_push(&question->typed, '\0');
        question->label = NULL;
        question->answer(browser, question->typed.items);
    } else if (key == PRESS_ESCAPE || (key == PRESS_BACKSPACE && !question->typed.count)) {
        question->label = NULL;
    } else if (key == PRESS_BACKSPACE) {
        /* A whole character of UTF-8. */
        while (--question->typed.count &&
               (question->typed.items[question->typed.count] & 0xc0) == 0x80)
            continue;
    } else if (key == PRESS_KILL_LINE) {
        question->typed.count = 0;
    } else if (key > 0 && iswprint(key) && question->typed.count < MAX_TYPED) {
        int length = wctomb(bytes, key);

        vec_append(&question->typed, bytes, MAX(length, 0));
    }
}

bool browser_press(struct browser *browser, int key)
{
    const struct binding *binding = binding_of(key);

    free(TAKE(browser->message));
    if (browser->question.label)
        type_key(browser, key);
    else if (browser->page != PAGE_TREE && (!binding || binding >= bindings + SCROLLING_BINDINGS))
        browser->page = PAGE_TREE;
    else if (binding)
        binding->act(browser);
    return !browser->has_quit;
}
