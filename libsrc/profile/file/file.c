#include "profile/file/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "profile/file/folder.h"
#include "profile/file/native.h"
#include "profile/file/pprof.h"
#include "profile/file/schema.h"

int profile_write(FILE *out, const struct profile *profile, struct error *err)
{
    CLEANUP(record_writer_deinit) struct record_writer writer;

    if (record_writer_init(&writer, out, err) < 0 || native_write(&writer, profile, err) < 0)
        return -1;
    pprof_write(&writer, profile, PPROF_WHOLE);
    return record_writer_finish(&writer, err);
}

int profile_save(const struct profile *profile, const char *path, struct error *err)
{
    AUTO_OUTPUT struct output *output = output_open(path, err);

    if (!output)
        return -1;
    if (output_is_terminal(output))
        return fail(err, "a saved profile is not text; name a file, or redirect the output");
    if (profile_write(output_stream(output), profile, err) < 0) {
        error_prefix(err, "cannot save %s", path);
        return -1;
    }
    return output_commit(output, err);
}

/* Other formats of memory profile, by their first bytes. It leaves the stream as it was. */
static int check_other_formats(gzFile file, struct error *err)
{
    static const char *const formats[][2] = {
        {"heap profile:", "a heap profile in the text format of gperftools; convert it with "
                          "`go tool pprof -proto PROGRAM FILE >new.pb.gz`"},
        {"FLR", "a recording of Java Flight Recorder; convert it with async-profiler's "
                "`jfrconv --alloc --total -o pprof FILE new.pb.gz`"},
    };
    char start[16] = "";

    for (int count = gzread(file, start, sizeof(start) - 1); count > 0; count--)
        gzungetc((unsigned char)start[count - 1], file);
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (strncmp(start, formats[i][0], strlen(formats[i][0])) == 0)
            return fail(err, "it is %s", formats[i][1]);
    return 0;
}

static int read_profile(struct profile *profile, const char *path, struct error *err)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct record first;
    struct error fault;

    if (fd < 0)
        return fail(err, "%m");
    CLEANUP(record_reader_deinit) struct record_reader reader;

    if (record_reader_init(&reader, fd, err) < 0 || check_other_formats(reader.file, err) < 0)
        return -1;
    int found = record_read(&reader, &first, err);

    if (found <= 0)
        return found < 0 ? -1 : fail(err, "the file is empty");
    if ((first.field == FIELD_HEADER ? native_read : pprof_read)(profile, &reader, &first, err) < 0)
        return -1;
    return stored_check(profile, &fault) < 0 ? fail_damaged(err, fault.message) : 0;
}

struct profile *profile_open(const char *path, struct error *err)
{
    struct stat status;

    if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return folder_open(path, err);
    AUTO_PROFILE struct profile *profile = profile_create();

    if (read_profile(profile, path, err) < 0) {
        error_prefix(err, "cannot open %s", path);
        return NULL;
    }
    return TAKE(profile);
}
