#include "unit.h"

#include "base/units.h"
#include "scratch.h"
#include "shell/command.h"
#include "shell/complete.h"
#include "shell/draft.h"
#include "shell/script.h"

static struct error err;

static void assert_words(const char *line, enum word_rules rules, const char *wanted)
{
    AUTO_WORDS struct words words;
    char got[200] = "", *end = got;

    assert_int_equal(words_split(line, rules, &words, &err), 0);
    vec_each (word, &words.list)
        end += sprintf(end, "<%s>", *word);
    assert_string_equal(got, wanted);
}

TEST(words_are_quoted_as_in_the_shell)
{
    AUTO_WORDS struct words open;

    setenv("HOME", "/home/x", 1);
    assert_words(" a\t'b c'd \"e \\\" \\n\" f\\ g '' $H *", WORDS_PLAIN,
                 "<a><b cd><e \" \\n><f g><><$H><*>");
    assert_words("a#b '#c' # d", WORDS_COMMAND, "<a#b><#c>");
    assert_words("~/a '~/b' ~c", WORDS_COMMAND, "</home/x/a><~/b><~c>");
    assert_words("~/a #b", WORDS_PLAIN, "<~/a><#b>");
    assert_int_equal(words_split("a 'b c", WORDS_PLAIN, &open, &err), -1);
    assert_contains(err.message, "'b c");
}

TEST(joined_words_split_into_the_same)
{
    static const char alphabet[] = "ab '\"\\#~/$\t";
    uint64_t seed = 1;

    for (int round = 0; round < 2000; round++) {
        char text[3][7] = {""}, *argv[] = {text[0], text[1], text[2], NULL};
        AUTO_WORDS struct words words;

        for (size_t i = 0; i < ARRAY_SIZE(text); i++)
            for (size_t j = 0; j + 1 < sizeof(text[i]); j++)
                text[i][j] = alphabet[next_random(&seed) % sizeof(alphabet)];
        AUTO_FREE char *line = words_join(argv);

        assert_int_equal(words_split(line, WORDS_COMMAND, &words, &err), 0);
        assert_int_equal(words.list.count, ARRAY_SIZE(text));
        for (size_t i = 0; i < ARRAY_SIZE(text); i++)
            assert_string_equal(words.list.items[i], text[i]);
    }
}

static void parse(struct call *call, const char *line)
{
    if (call_parse_line(call, line, &err))
        fail_msg("%s: %s", line, err.message);
}

TEST(commands_options_and_values_may_be_cut_short_in_any_case)
{
    AUTO_CALL struct call call;

    parse(&call, "  EXP --Met=PEAK-c fold --foc a 'my file' --focus=b --min 2.5% --lines # why");
    assert_string_equal(call.command->name, "export");
    assert_int_equal(call.format, EXPORT_FOLDED);
    assert_string_equal(call.path, "my file");
    assert_int_equal(call.view.metric, METRIC_PEAK_COUNT);
    assert_int_equal(call.view.focus.count, 2);
    assert_string_equal(call.view.focus.items[1], "b");
    assert_true(call.view.has_min_percent && call.view.min_percent == 2.5 && call.view.lines);
    assert_false(call.view.has_kind);
}

TEST(shell_and_launch_keep_their_words)
{
    AUTO_CALL struct call shell, launch;

    parse(&shell, "!echo 'a  # b");
    assert_string_equal(shell.raw, "echo 'a  # b");
    parse(&launch, "launch ./job --help -- 'a b'");
    AUTO_FREE char *line = words_join(launch.target.argv);

    assert_string_equal(line, "./job --help -- 'a b'");
}

TEST(an_assertion_needs_no_spaces_and_may_be_negative)
{
    AUTO_CALL struct call tight, negative;

    parse(&tight, "assert peak<=1.5K");
    assert_true(tight.view.metric == METRIC_PEAK && tight.budget.comparison == COMPARE_AT_MOST);
    assert_int_equal(tight.budget.limit, 1536);
    parse(&negative, "assert live-count < -3 --older 2m");
    assert_true(negative.budget.comparison == COMPARE_LESS && negative.budget.limit == -3);
    assert_int_equal(negative.view.older_ns, 120 * NS_PER_SECOND);
}

TEST(every_example_in_the_help_parses_as_its_command)
{
    for (const struct command *command = commands; command->name; command++) {
        AUTO_CALL struct call call;

        parse(&call, command->example);
        assert_ptr_equal(call.command, command);
    }
}

TEST(a_mistake_is_named)
{
    static const char *const cases[][2] = {
        {"reprot", "did you mean 'report'"},
        {"st", "start, stop, status"},
        {"top", "try 'report --view flat'"},
        {"leaks", "try 'report'"},
        {"Peak", "try 'report --metric peak'"},
        {"continue", "try 'run'"},
        {"?", "try 'help'"},
        {"report --peak", "did you mean '--metric peak'"},
        {"report one", "'use one'"},
        {"report > x.txt", "--output FILE"},
        {"table", "WHAT is caller, alloc, size"},
        {"report --metrik peak", "did you mean '--metric'"},
        {"report --metric", "METRIC is missing"},
        {"report --sizes=1", "takes no value"},
        {"report --min-percent nan", "percentage"},
        {"report --metric peak --older 1s", "--older"},
        {"stop --metric peak", "no meaning here"},
        {"table size --sort colour", "colour"},
        {"export folded", "export FORMAT FILE"},
        {"save ''", "FILE is empty"},
        {"wait 1s 2s", "'2s' is not expected"},
        {"sleep soon", "not a duration"},
        {"attach 0x1", "0x1"},
        {"assert peak != 1", "'!='"},
        {"shell", "shell LINE"},
        {"source -", "-x -"},
        {"help me", "'me'"},
        {"wait\u00a01s", "no-break space"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_CALL struct call call;

        assert_int_equal(call_parse_line(&call, cases[i][0], &err), -1);
        assert_contains(err.message, cases[i][1]);
    }
}

static void assert_check(const char *bytes, size_t size, const char *wanted)
{
    AUTO_SCRIPT struct script script = {0};
    AUTO_DRAFT struct draft messages;

    draft_init(&messages);
    scratch_write("script", bytes, size);
    assert_int_equal(script_add_file(&script, "script", &err), 0);
    assert_int_equal(script_check(&script, messages.stream), !*wanted);
    fputc('\0', messages.stream);
    fflush(messages.stream);
    assert_contains(messages.text.items, wanted);
}

#define ASSERT_CHECK(literal, wanted) assert_check(literal, sizeof(literal) - 1, wanted)

TEST(lines_are_counted_however_the_file_was_saved)
{
    ASSERT_CHECK("", "");
    ASSERT_CHECK("\xef\xbb\xbfrun\r\n\r\nx\r\n", "script:3: unknown command 'x'");
    ASSERT_CHECK("\xef\xbb\xbfrun\n\xef\xbb\xbf# joined\n", "");
    ASSERT_CHECK("run\r\rx", "script:3: unknown command 'x'");
    ASSERT_CHECK("\xff\xfe#\0\r\0\n\0x\0", "script:2: unknown command 'x'");
    ASSERT_CHECK("\xfe\xff\0#\0\n\0x", "script:2: unknown command 'x'");
}

TEST(sourced_files_are_checked_too)
{
    scratch_write("inner", "run\nx", 5);
    ASSERT_CHECK("source inner", "inner:2: ");
    ASSERT_CHECK("run\nsource absent", "script:2: cannot read commands from absent");
    ASSERT_CHECK("shell make absent\nsource absent", "");
    ASSERT_CHECK("source script\nsource script", "source itself");
}

TEST(files_that_multiply_each_other_are_refused)
{
    for (int level = 0; level < 30; level++) {
        AUTO_FREE char *name = xasprintf("%d", level);
        AUTO_FREE char *text = xasprintf("source %d\nsource %d", level + 1, level + 1);

        scratch_write(name, text, strlen(text));
    }
    scratch_write("30", "", 0);
    ASSERT_CHECK("source 0", "more than 50000 times");
}

TEST(a_file_that_is_endless_or_not_text_is_refused)
{
    AUTO_SCRIPT struct script script = {0};

    assert_int_equal(script_add_file(&script, "/dev/zero", &err), -1);
    assert_contains(err.message, "16 MiB");
    scratch_write("binary", "run\0", 4);
    assert_int_equal(script_add_file(&script, "binary", &err), -1);
    assert_contains(err.message, "binary: it is not UTF-8 text");
}

TEST(completion_follows_the_place_in_the_line)
{
    static const char *const cases[][3] = {
        {"", "sta", "start status "},
        {"help ", "qu", "quit "},
        {"start ", "--", "--at --pointers "},
        {"REP --metric ", "pea", "peak peak-count "},
        {"report --sizes --kind=", "p", "page percpu "},
        {"export --metric peak ", "s", "svg "},
        {"export svg ", "", "[files]"},
        {"table caller --sort=net,", "ping", "pingpong "},
        {"use '", "w", "warm "},
        {"diff warm ", "x", "[files]"},
        {"report --focus ", "pa", "parse "},
        {"nonsense ", "", ""},
    };
    const struct capture_options options = CAPTURE_OPTIONS_DEFAULT;
    struct session *session = session_create(&options, stdout, stderr);
    struct profile *profile = profile_create();

    vec_push(&profile->frames, {.function = profile_intern(profile, "parse")});
    session->current = session_add(session, ENTRY_MARK, "warm", profile);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct completions found;
        char got[200], *end = got;

        complete(session, cases[i][0], cases[i][1], &found);
        vec_each (word, &found.words)
            end += sprintf(end, "%s ", *word);
        sprintf(end, "%s", found.files ? "[files]" : "");
        assert_string_equal(got, cases[i][2]);
        completions_deinit(&found);
    }
    session_destroy(session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_quoted_as_in_the_shell),
        cmocka_unit_test(joined_words_split_into_the_same),
        cmocka_unit_test(commands_options_and_values_may_be_cut_short_in_any_case),
        cmocka_unit_test(shell_and_launch_keep_their_words),
        cmocka_unit_test(an_assertion_needs_no_spaces_and_may_be_negative),
        cmocka_unit_test(every_example_in_the_help_parses_as_its_command),
        cmocka_unit_test(a_mistake_is_named),
        cmocka_unit_test(lines_are_counted_however_the_file_was_saved),
        cmocka_unit_test(sourced_files_are_checked_too),
        cmocka_unit_test(files_that_multiply_each_other_are_refused),
        cmocka_unit_test(a_file_that_is_endless_or_not_text_is_refused),
        cmocka_unit_test(completion_follows_the_place_in_the_line),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
