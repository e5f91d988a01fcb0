/* The corpus of allocation forms in targets/forms.*: at least 90% are named, and none wrongly. */
#include "unit.h"

#include <fnmatch.h>

#include "recording.h"
#include "scratch.h"

#define FORMS "'" TESTS_DIR "/unit/targets/forms"
#define C_FORMS " -g -w " FORMS ".c' -o forms"
#define CXX_FORMS " -g -w -std=c++17 " FORMS ".cc' -o forms"
#define RUST_FORMS "${RUSTC:-/usr/bin/rustc} -g " FORMS ".rs' -o forms"
#define SPLIT                                                                                      \
    " && objcopy --only-keep-debug --compress-debug-sections forms forms.debug && "                \
    "objcopy --strip-all --add-gnu-debuglink=forms.debug forms"

struct score {
    int forms, traps, named, wrong;
};

static char *describe(const struct profile *profile, const struct profile_sample *sample)
{
    const struct profile_type *type = &profile->types.items[sample->type - 1];

    assert_int_equal((sample->min_size - type->header) % type->stride, 0);
    return xasprintf("%zu x %s%s%s", (size_t)((sample->min_size - type->header) / type->stride),
                     profile_text(profile, type->name), type->wrapper ? " in " : "",
                     profile_text(profile, type->wrapper));
}

/* Which of the answers a description is; -1 for none. */
static int find_answer(const char *answers, const char *description)
{
    AUTO_FREE char *copy = xstrdup(answers);
    char *rest = copy;

    for (int i = 0; rest; i++)
        if (fnmatch(strsep(&rest, ";"), description, 0) == 0)
            return i;
    return -1;
}

static void score_form(const struct profile *profile, const char *line, size_t first, size_t end,
                       struct score *score)
{
    const char *answers = strchr(strchr(line, ' ') + 1, ' ') + 1;
    bool named = false;

    if (first == end)
        fail_msg("nothing was allocated by %s", line);
    for (size_t i = first; i < end; i++) {
        if (!profile->samples.items[i].type)
            continue;
        AUTO_FREE char *found = describe(profile, &profile->samples.items[i]);
        int answer = find_answer(answers, found);

        named |= answer == 0;
        score->wrong += answer < 0;
        if (answer < 0)
            print_message("WRONG: %s for %s\n", found, line);
    }
    if (*line == 't') {
        score->traps++;
        return;
    }
    score->forms++;
    score->named += named;
    if (!named)
        print_message("unknown: %s\n", line);
}

static void load(struct recording *recording, const char *build)
{
    run_shell("%s", build);
    recording_make("forms");
    recording_load(recording, -1);
}

static struct score score_build(const char *build)
{
    struct recording recording;
    struct score score = {0};

    load(&recording, build);
    recording_name(&recording, NAMES_SOURCE);
    vec_each (mark, &recording.marks)
        score_form(recording.profile, mark->text, mark->first_sample,
                   mark == vec_last(&recording.marks) ? recording.profile->samples.count
                                                      : mark[1].first_sample,
                   &score);
    recording_deinit(&recording);
    print_message("%d of %d forms named, %d traps, %d wrong\n", score.named, score.forms,
                  score.traps, score.wrong);
    return score;
}

static void names_nine_in_ten(void **build)
{
    struct score score = score_build(*build);

    assert_int_equal(score.wrong, 0);
    assert_true(score.forms > 0 && score.named * 10 >= score.forms * 9);
}

static void names_nothing_wrongly(void **build)
{
    assert_int_equal(score_build(*build).wrong, 0);
}

static struct profile_sample *sample_of(struct recording *recording, const char *form)
{
    vec_each (mark, &recording->marks)
        if (strstr(mark->text, form))
            return &recording->profile->samples.items[mark->first_sample];
    fail_msg("no form is named %s", form);
}

static void check_padded(const char *build)
{
    struct recording recording;
    char text[256] = "";

    load(&recording, build);
    recording_name(&recording, NAMES_SOURCE);
    const struct profile *profile = recording.profile;
    uint32_t number = sample_of(&recording, " with_holes ")->type;

    assert_int_not_equal(number, 0);
    const struct profile_type *type = &profile->types.items[number - 1];

    for (uint32_t i = 0; i < type->member_count; i++) {
        const struct profile_member *member = &profile->members.items[type->first_member + i];

        sprintf(text + strlen(text), "%s@%d+%d ", profile_text(profile, member->name),
                (int)member->bit_offset, (int)member->bit_size);
    }
    assert_string_equal(text, "flag@0+8 value@64+64 low@128+3 high@131+7 tail@144+16 ");
    assert_string_equal(profile_text(profile, profile->members.items[type->first_member].type),
                        "char");
    assert_string_equal(profile_text(profile, type->evidence), "variable");
    assert_int_equal(type->size, 24);
    recording_deinit(&recording);
}

TEST(members_have_their_places)
{
    check_padded("gcc" C_FORMS);
    check_padded("gcc -gdwarf-4" C_FORMS);
}

static void spread(struct profile_sample *sample, int64_t bytes)
{
    sample->min_size = 257;
    sample->max_size = 512;
    sample->metrics.alloc = (struct amount){bytes, 2};
}

TEST(a_range_of_sizes_must_add_up)
{
    struct recording recording;

    load(&recording, "gcc" C_FORMS);
    spread(sample_of(&recording, " counted_array "), 24 * 31);
    spread(sample_of(&recording, " one_more "), 24 * 31 + 8);
    recording_name(&recording, NAMES_SOURCE);
    assert_int_not_equal(sample_of(&recording, " counted_array ")->type, 0);
    assert_int_equal(sample_of(&recording, " one_more ")->type, 0);
    recording_deinit(&recording);
}

TEST(one_misfit_casts_doubt_on_its_site)
{
    struct recording recording;

    load(&recording, "gcc" C_FORMS);
    struct profile_sample misfit = *sample_of(&recording, " counted_array ");

    misfit.min_size = misfit.max_size = 24 * 3 + 5;
    vec_push(&recording.profile->samples, misfit);
    recording_name(&recording, NAMES_SOURCE);
    assert_int_equal(sample_of(&recording, " counted_array ")->type, 0);
    assert_int_not_equal(sample_of(&recording, " one_more ")->type, 0);
    recording_deinit(&recording);
}

#define CASE(title, test, build)                                                                   \
    {                                                                                              \
        title, test, NULL, NULL, build                                                             \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE("gcc -O0", names_nine_in_ten, "gcc -O0" C_FORMS),
        CASE("gcc -O2", names_nine_in_ten, "gcc -O2" C_FORMS),
        CASE("clang -O0", names_nine_in_ten, "clang -O0" C_FORMS),
        CASE("clang -O2", names_nine_in_ten, "clang -O2" C_FORMS),
        CASE("g++ -O0", names_nine_in_ten, "g++ -O0" CXX_FORMS),
        CASE("g++ -O2, debug file", names_nine_in_ten, "g++ -O2" CXX_FORMS SPLIT),
        CASE("clang++ -O0, debug file", names_nine_in_ten, "clang++ -O0" CXX_FORMS SPLIT),
        CASE("clang++ -O2", names_nine_in_ten, "clang++ -O2" CXX_FORMS),
        CASE("g++ -flto", names_nine_in_ten, "g++ -O2 -flto" CXX_FORMS),
        CASE("rustc", names_nine_in_ten, RUST_FORMS),
        CASE("rustc -O", names_nine_in_ten, RUST_FORMS " -O"),
        CASE("DWARF 4, fixed address", names_nine_in_ten,
             "gcc -O2 -gdwarf-4 -no-pie -fno-pie" C_FORMS),
        CASE("hardened", names_nine_in_ten,
             "gcc -O3 -fPIC -fno-plt " PROTECT_BRANCHES " -fstack-protector-all" C_FORMS),
        CASE("split DWARF", names_nine_in_ten, "gcc -O2 -gsplit-dwarf" C_FORMS),
        CASE("dwz", names_nine_in_ten,
             "gcc -O2" C_FORMS " && cp forms other && dwz -m common.debug forms other"),
        CASE("folded by the linker", names_nothing_wrongly,
             "clang -O1 -ffunction-sections -fuse-ld=lld -Wl,--icf=all" C_FORMS),
        cmocka_unit_test(members_have_their_places),
        cmocka_unit_test(a_range_of_sizes_must_add_up),
        cmocka_unit_test(one_misfit_casts_doubt_on_its_site),
    };
    void *folder;

    /* As a fixture, it would replace each case's own state. */
    if (scratch_enter(&folder))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    return scratch_leave(&folder) || failed;
}
