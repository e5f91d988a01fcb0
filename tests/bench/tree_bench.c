/*
 * Times each view of a made-up profile of 50,000 and of 500,000 stacks, and prints a table. The
 * memory is the peak resident size, the profile's own included. With the argument `browse`, it
 * times that command's keys instead.
 *
 * Stacks are 24 to 56 machine frames deep, drawn from 20,000 functions of which a fifth have
 * another inlined. They branch in two at most levels, so that they share long prefixes, as real
 * ones do.
 */
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "views/browse/browse.h"
#include "views/views.h"

enum {
    FUNCTIONS = 20000
};

static void add_functions(struct profile *profile)
{
    vec_push(&profile->modules, {.path = profile_intern(profile, "/usr/bin/large")});
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        uint32_t frames = i % 5 ? 1 : 2;

        vec_push(&profile->locations,
                 {.first_frame = profile->frames.count, .frame_count = frames});
        while (frames--) {
            AUTO_FREE char *name = xasprintf("large::Part%u<std::vector<int> >::step%u", i, frames);

            vec_push(&profile->frames, {.function = profile_intern(profile, name)});
        }
    }
}

static void add_stack(struct profile *profile, uint64_t number)
{
    uint64_t choices = hash_number(hash_number(number)), path = 0, size = 16 << choices % 7;
    uint32_t depth = 24 + choices % 33;
    struct amount amount = {size, 1};

    vec_push(&profile->samples, {.stack = profile->stacks.count,
                                 .min_size = size,
                                 .max_size = size,
                                 .metrics = {amount, amount, amount, .requested = size}});
    vec_push(&profile->stacks, {.first = profile->stack_locations.count, .depth = depth});
    uint32_t *locations = vec_grow(&profile->stack_locations, depth);

    for (uint32_t level = 0; level < depth; level++) {
        path = hash_number(path + (level > 4 && level % 4 ? choices >> level & 1 : 0));
        locations[depth - 1 - level] = path % FUNCTIONS;
    }
}

static struct profile *make_profile(uint64_t stacks)
{
    struct profile *profile = profile_create();

    profile->kinds = 1 << KIND_HEAP;
    add_functions(profile);
    for (uint64_t i = 0; i < stacks; i++)
        add_stack(profile, i);
    return profile;
}

enum command {
    REPORT,
    FOLDED,
    TABLE
};

static const struct view {
    const char *title;
    enum command command;
    struct view_options options;
} views[] = {
    {"report", REPORT, {.view = REPORT_TREE}},
    {"report --sizes", REPORT, {.sizes = true}},
    {"report --view callers", REPORT, {.view = REPORT_CALLERS}},
    {"report --view flat", REPORT, {.view = REPORT_FLAT}},
    {"table caller", TABLE, {.line = -1}},
    {"export folded", FOLDED, {.metric = METRIC_LIVE}},
};

static int measure(const struct view *view, uint64_t stacks)
{
    AUTO_PROFILE struct profile *profile = make_profile(stacks);
    AUTO_FCLOSE FILE *out = fopen("/dev/null", "w");
    struct error err;
    struct rusage usage;

    uint64_t start = monotonic_ns();
    int status = !out                      ? fail(&err, "cannot open /dev/null: %m")
                 : view->command == REPORT ? view_report(out, profile, &view->options, &err)
                 : view->command == FOLDED
                     ? view_folded(out, stderr, profile, &view->options, &err)
                     : view_table(out, stderr, profile, TABLE_CALLER, &view->options, &err);

    if (status < 0) {
        fprintf(stderr, "tree_bench: %s\n", err.message);
        return 1;
    }
    getrusage(RUSAGE_SELF, &usage);
    printf(" %.2f | %.0f |", (double)(monotonic_ns() - start) / NS_PER_SECOND,
           (double)usage.ru_maxrss * 1024 / 1e6);
    return 0;
}

/* Each in a process of its own, since the peak resident size never falls. */
static bool measure_apart(const struct view *view, uint64_t stacks)
{
    int status;

    fflush(stdout);
    pid_t child = fork();

    if (child == 0)
        exit(measure(view, stacks));
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* What a user waits for after a key, and after the last of several. */
struct wait {
    double answer_ms, complete_ms;
};

/* Of the thread's own time, which does not depend on what else the machine does. */
static double cpu_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* A key that comes during a slice waits for it, so the longest slice counts as an answer too. */
static struct wait press(struct browser *browser, const char *keys)
{
    struct wait wait = {0};

    for (; *keys; keys++) {
        double start = cpu_ms();

        browser_press(browser, *keys == '\n' ? PRESS_ENTER : *keys);
        for (bool more = true; more;) {
            double before = start + wait.complete_ms;

            more = browser_work(browser);
            browser_draw(browser);
            wait.complete_ms = cpu_ms() - start;
            wait.answer_ms = MAX(wait.answer_ms, start + wait.complete_ms - before);
        }
        wait.complete_ms *= !keys[1];
    }
    return wait;
}

static int measure_browse(uint64_t stacks)
{
    static const struct {
        const char *title, *keys;
    } actions[] = {
        {"move, with the pane", "jgjjjjj"},
        {"fold and unfold", "\n\n"},
        {"zoom", "zZ"},
        {"metric", "mm"},
        {"invert", "ii"},
        {"`--own`", "oo"},
        {"`--skip`", "sS[0-9]7<.*step0\n"},
        {"`--from`", "uuFPart1999.<\n"},
        {"search", "u/part19999<\n"},
        {"next match", "nNn"},
    };
    AUTO_PROFILE struct profile *profile = make_profile(stacks);
    AUTO_FCLOSE FILE *terminal = fopen("/dev/null", "r+");
    struct view_options options = {0};
    struct error err;
    struct catalog *catalog = catalog_create(profile, &options, &err);

    setenv("TERM", "xterm", true);
    if (!catalog || !terminal || screen_open(terminal, terminal, true, -1, &err) < 0)
        return 1;
    struct browser *browser = browser_create(catalog, &options);

    press(browser, "d");
    puts("\n| `browse`, 500,000 stacks | longest wait for a key, ms | screen complete, ms |\n"
         "| --- | ---: | ---: |");
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
        struct wait wait = press(browser, actions[i].keys);

        printf("| %s | %.0f | %.0f |\n", actions[i].title, wait.answer_ms, wait.complete_ms);
    }
    screen_close();
    browser_destroy(browser);
    catalog_destroy(catalog);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "browse") == 0)
        return measure_browse(500000);
    puts("| view | 50,000 stacks, s | MB | 500,000 stacks, s | MB |\n"
         "| --- | ---: | ---: | ---: | ---: |");
    for (const struct view *view = views; view < views + ARRAY_SIZE(views); view++) {
        printf("| `%s` |", view->title);
        if (!measure_apart(view, 50000) || !measure_apart(view, 500000))
            return 1;
        putchar('\n');
    }
    return 0;
}
