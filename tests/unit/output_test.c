#include "unit.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/output.h"
#include "scratch.h"

static struct error err;

static int write_text(const char *path, const char *text)
{
    AUTO_OUTPUT struct output *output = output_open(path, &err);

    if (!output)
        return -1;
    fputs(text, output_stream(output));
    return output_commit(output, &err);
}

static void assert_holds(const char *path, const char *text)
{
    AUTO_FREE char *found = scratch_read(path, NULL);

    assert_string_equal(found, text);
}

static void assert_no_draft(void)
{
    glob_t found;

    assert_int_equal(glob(".memscope*", 0, NULL, &found), GLOB_NOMATCH);
}

static mode_t mode_of(const char *path)
{
    struct stat status;

    assert_int_equal(lstat(path, &status), 0);
    return status.st_mode;
}

TEST(a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode)
{
    umask(027);
    assert_int_equal(write_text("out", "first"), 0);
    assert_int_equal(mode_of("out") & 07777, 0640);
    chmod("out", 0604);
    assert_int_equal(write_text("./out", "2nd"), 0);
    assert_int_equal(mode_of("out") & 07777, 0604);
    assert_holds("out", "2nd");
    assert_no_draft();
}

TEST(a_draft_is_private)
{
    int first_free = dup(STDIN_FILENO), drafts = 0;
    struct stat status;

    close(first_free);
    umask(0);
    AUTO_OUTPUT struct output *output = output_open("private", &err);

    assert_non_null(output);
    for (int fd = first_free; fd < first_free + 4; fd++) {
        if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
            fcntl(fd, F_GETFD) == FD_CLOEXEC) {
            assert_int_equal(status.st_mode & 0777, 0600);
            drafts++;
        }
    }
    assert_int_equal(drafts, 1);
}

TEST(a_crash_leaves_the_old_file)
{
    int status;

    write_text("out", "old");
    if (fork() == 0) {
        struct output *output = output_open("out", &err);

        fprintf(output_stream(output), "%100000d", 1);
        raise(SIGKILL);
    }
    wait(&status);
    assert_int_equal(WTERMSIG(status), SIGKILL);
    assert_holds("out", "old");
}

TEST(a_failed_write_leaves_the_old_file)
{
    AUTO_FREE char *text = xasprintf("%100000d", 1);
    struct rlimit usual;

    write_text("out", "old");
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){5000, usual.rlim_max});
    int result = write_text("out", text);

    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(result, -1);
    assert_string_equal(err.message, "cannot write out: File too large");
    assert_holds("out", "old");
    assert_no_draft();
}

TEST(bad_paths_are_named)
{
    needs_a_real_kernel();
    static const char *const cases[][2] = {
        {"nowhere/out", "cannot write nowhere/out: No such file or directory"},
        {"", "cannot write : No such file or directory"},
        {".", "cannot write .: Is a directory"},
        {"./", "cannot write ./: Is a directory"},
        {"plain/out", "cannot write plain/out: Not a directory"},
        {"loop", "cannot write loop: Too many levels of symbolic links"},
        {"/dev/full", "cannot write /dev/full: No space left on device"},
    };

    write_text("plain", "");
    assert_int_equal(symlink("loop", "loop"), 0);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(write_text(cases[i][0], "text"), -1);
        assert_string_equal(err.message, cases[i][1]);
    }
}

TEST(our_own_links_are_followed_and_kept)
{
    mkdir("folder", 0700);
    assert_int_equal(symlink("folder", "shortcut"), 0);
    assert_int_equal(symlink("../real", "folder/latest"), 0);
    assert_int_equal(write_text("shortcut/latest", "text"), 0);
    assert_holds("real", "text");
    assert_true(S_ISLNK(mode_of("folder/latest")));
}

TEST(an_open_file_is_written_at_its_offset)
{
    needs_a_real_kernel();
    AUTO_CLOSE int fd = open("log", O_CREAT | O_WRONLY, 0600);
    AUTO_FREE char *path = xasprintf("/dev/fd/%d", fd);

    dprintf(fd, "one ");
    assert_int_equal(write_text(path, "two "), 0);
    dprintf(fd, "three");
    assert_holds("log", "one two three");
}

TEST(a_pipe_gets_the_data_and_a_closed_one_is_an_error)
{
    char found[8] = "";

    mkfifo("pipe", 0600);
    int fd = open("pipe", O_RDONLY | O_NONBLOCK);

    assert_int_equal(write_text("pipe", "text"), 0);
    assert_int_equal(read(fd, found, sizeof(found)), 4);
    assert_string_equal(found, "text");

    AUTO_OUTPUT struct output *output = output_open("pipe", &err);

    close(fd);
    signal(SIGPIPE, SIG_IGN);
    fputs("text", output_stream(output));
    assert_int_equal(output_commit(output, &err), -1);
    assert_string_equal(err.message, "cannot write pipe: Broken pipe");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode),
        cmocka_unit_test(a_draft_is_private),
        cmocka_unit_test(a_crash_leaves_the_old_file),
        cmocka_unit_test(a_failed_write_leaves_the_old_file),
        cmocka_unit_test(bad_paths_are_named),
        cmocka_unit_test(our_own_links_are_followed_and_kept),
        cmocka_unit_test(an_open_file_is_written_at_its_offset),
        cmocka_unit_test(a_pipe_gets_the_data_and_a_closed_one_is_an_error),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
