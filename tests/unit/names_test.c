/* Names for the frames of a real program, wherever its debug info is kept. */
#include "unit.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "recording.h"
#include "scratch.h"

#define SOURCE " -O2 -g '" TESTS_DIR "/unit/targets/named.cc'"
#define INLINED                                                                                    \
    "shop::Cart::grow named.cc:9;shop::(anonymous namespace)::restock named.cc:17;"                \
    "shop::Cart::add named.cc:24;"
#define BY_ID "usr/lib/debug/.build-id/ab/cdef0123456789.debug"

/* "whole" has everything, "whole.debug" is its debug file, and "bare" has nothing. */
static int build(void **state)
{
    if (scratch_enter(state))
        return -1;
    unsetenv("DEBUGINFOD_URLS");
    run_shell("g++" SOURCE " -Wl,--build-id=0xabcdef0123456789 -o whole && strip whole -o bare && "
              "objcopy --only-keep-debug --compress-debug-sections whole whole.debug && "
              "gcc -g -x c -shared /dev/null -o foreign.debug");
    return 0;
}

/* The frames at one level of one of the two stacks. */
static const char *frames_at(const struct profile *profile, int stack, int level)
{
    static char text[1024];
    const struct profile_location *location =
        profile_stack_location(profile, &profile->stacks.items[stack], level);
    char *end = text;

    *end = '\0';
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct profile_frame *frame = &profile->frames.items[location->first_frame + i];

        end +=
            sprintf(end, frame->line ? "%s %s:%u;" : "%s;", profile_text(profile, frame->function),
                    base_name(profile_text(profile, frame->file)), frame->line);
    }
    return text;
}

/* Runs "program", and checks the innermost frames of its first stack. `root` may be NULL. */
static void expect_in(const char *root, enum name_detail detail, const char *frames)
{
    AUTO_CLOSE int root_fd = root ? open(root, O_PATH) : -1;
    struct recording recording;

    recording_make("program");
    recording_load(&recording, root_fd);
    recording_name(&recording, detail);
    assert_string_equal(frames_at(recording.profile, 0, 0), frames);
    recording_deinit(&recording);
}

static void expect(const char *frames)
{
    expect_in(NULL, NAMES_SOURCE, frames);
}

TEST(inlined_frames_have_qualified_names_and_lines)
{
    static const char *const compilers[] = {"g++", "clang++", "g++ -gsplit-dwarf", "g++ -flto"};

    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        run_shell("%s" SOURCE " -o program", compilers[i]);
        expect(INLINED);
    }
}

TEST(symbols_alone_give_one_frame)
{
    run_shell("cp whole program");
    expect_in(NULL, NAMES_SYMBOLS, "shop::Cart::add;");
}

TEST(a_return_address_belongs_to_its_call)
{
    struct recording recording;

    run_shell("cp whole program");
    recording_make("program");
    recording_load(&recording, -1);
    struct profile *profile = recording.profile;
    struct profile_location after = *profile_stack_location(profile, &profile->stacks.items[1], 1);

    after.interrupted = true;
    vec_push(&profile->locations, after);
    recording_name(&recording, NAMES_SYMBOLS);
    assert_string_equal(profile_text(profile, profile->locations.items[0].symbol),
                        "shop::Cart::add(int)");
    assert_string_equal(frames_at(profile, 1, 1), "ends_in_a_call;");
    assert_string_not_equal(profile_text(profile, vec_last(&profile->locations)->symbol),
                            "ends_in_a_call");
    assert_string_equal(frames_at(profile, 0, 2), "__libc_start_call_main;"); /* from libc6-dbg */
    recording_deinit(&recording);
}

static bool give_up(struct progress *self, const char *what, size_t done, size_t total)
{
    (void)self, (void)what, (void)done, (void)total;
    return false;
}

TEST(giving_up_leaves_symbols_and_a_later_call_adds_the_rest)
{
    struct symbolizer *symbolizer = symbolizer_create();
    struct recording recording;

    run_shell("cp whole program");
    recording_make("program");
    recording_load(&recording, -1);
    symbolizer_name(symbolizer, recording.profile, recording.sources.items, NAMES_SOURCE,
                    &(struct progress){give_up});
    assert_string_equal(frames_at(recording.profile, 0, 0), "shop::Cart::add;");
    symbolizer_name(symbolizer, recording.profile, recording.sources.items, NAMES_SOURCE, NULL);
    assert_string_equal(frames_at(recording.profile, 0, 0), INLINED);
    symbolizer_destroy(symbolizer);
    recording_deinit(&recording);
}

TEST(a_stripped_function_gets_no_neighbours_name)
{
    run_shell("strip -K main -K _start whole -o program");
    expect("");
}

TEST(a_debug_link_is_followed_and_checked)
{
    run_shell("cp whole.debug link.debug && objcopy --add-gnu-debuglink=link.debug bare program");
    expect(INLINED);
    run_shell("mkdir .debug && mv link.debug .debug && mkfifo link.debug");
    expect(INLINED);
    run_shell("cp foreign.debug .debug/link.debug");
    expect("");
}

TEST(without_a_build_id_the_checksum_decides)
{
    run_shell("g++" SOURCE " -Wl,--build-id=none -o program && cp program sum.debug && "
              "objcopy --strip-all --add-gnu-debuglink=sum.debug program");
    expect(INLINED);
    run_shell("echo >>sum.debug");
    expect("");
}

TEST(a_build_id_is_sought_in_the_root_and_never_beyond)
{
    needs_a_real_kernel();
    run_shell("cp bare program && install -D whole.debug root/" BY_ID);
    expect_in("root", NAMES_SOURCE, INLINED);
    run_shell("mv root/" BY_ID " root/inside && ln -s /inside root/" BY_ID);
    expect_in("root", NAMES_SOURCE, INLINED);
    run_shell("ln -sf \"$PWD/whole.debug\" root/" BY_ID);
    expect_in("root", NAMES_SOURCE, "");
    run_shell("ln -sfr whole.debug root/" BY_ID);
    expect_in("root", NAMES_SOURCE, "");
}

TEST(the_file_that_dwz_shares_is_read)
{
    run_shell("cp whole program && cp whole other && dwz -m common.debug program other");
    expect(INLINED);
    run_shell("rm common.debug && mkfifo common.debug");
    expect("shop::Cart::add;");
}

TEST(a_fifo_for_split_dwarf_is_not_opened)
{
    run_shell("g++ -gsplit-dwarf" SOURCE " -c -o part.o && g++ part.o -o program && "
              "rm part.dwo && mkfifo part.dwo");
    expect("shop::Cart::add named.cc:9;");
}

TEST(split_dwarf_that_names_a_further_file_is_not_read)
{
    run_shell("g++ -gsplit-dwarf" SOURCE " -c -o linked.o && g++ linked.o -o program && "
              "printf 'further\\0id' >link && objcopy --add-section .gnu_debugaltlink=link "
              "--add-section .gnu_debugaltlink.dwo=link linked.dwo");
    expect("shop::Cart::add named.cc:9;");
}

TEST(minidebuginfo_gives_symbols)
{
    run_shell("objcopy --strip-debug whole.debug mini && xz mini && "
              "objcopy --add-section .gnu_debugdata=mini.xz bare program");
    expect("shop::Cart::add;");
    run_shell(
        "truncate -s 200 mini.xz && objcopy --add-section .gnu_debugdata=mini.xz bare program");
    expect("");
}

TEST(debuginfod_is_asked_only_if_it_is_set)
{
    run_shell("cp bare program && install -D whole.debug buildid/abcdef0123456789/debuginfo && "
              "mkfifo port");
    FILE *server = popen("python3 '" TESTS_DIR "/unit/targets/debuginfod.py' >port 2>asked", "we");
    AUTO_FCLOSE FILE *port = fopen("port", "r");
    char url[64] = "http://127.0.0.1:";

    assert_non_null(fgets(url + strlen(url), 8, port));
    url[strcspn(url, "\n")] = '\0';
    setenv("DEBUGINFOD_CACHE_PATH", "cache", true);
    setenv("no_proxy", "127.0.0.1", true);
    expect("");
    run_shell("test ! -s asked");
    setenv("DEBUGINFOD_URLS", url, true);
    expect(INLINED);
    run_shell("rm -r cache && cp foreign.debug buildid/*/debuginfo");
    expect("");
    unsetenv("DEBUGINFOD_URLS");
    assert_int_equal(pclose(server), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inlined_frames_have_qualified_names_and_lines),
        cmocka_unit_test(symbols_alone_give_one_frame),
        cmocka_unit_test(a_return_address_belongs_to_its_call),
        cmocka_unit_test(giving_up_leaves_symbols_and_a_later_call_adds_the_rest),
        cmocka_unit_test(a_stripped_function_gets_no_neighbours_name),
        cmocka_unit_test(a_debug_link_is_followed_and_checked),
        cmocka_unit_test(without_a_build_id_the_checksum_decides),
        cmocka_unit_test(a_build_id_is_sought_in_the_root_and_never_beyond),
        cmocka_unit_test(the_file_that_dwz_shares_is_read),
        cmocka_unit_test(a_fifo_for_split_dwarf_is_not_opened),
        cmocka_unit_test(split_dwarf_that_names_a_further_file_is_not_read),
        cmocka_unit_test(minidebuginfo_gives_symbols),
        cmocka_unit_test(debuginfod_is_asked_only_if_it_is_set),
    };

    return cmocka_run_group_tests(tests, build, scratch_leave);
}
