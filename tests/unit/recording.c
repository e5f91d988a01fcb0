#include "unit.h"

#include <fcntl.h>
#include <unistd.h>

#include "recording.h"
#include "types/typer.h"

void run_shell(const char *format, ...)
{
    AUTO_FREE char *command = NULL;
    va_list arguments;

    va_start(arguments, format);
    assert_true(vasprintf(&command, format, arguments) >= 0);
    va_end(arguments);
    if (system(command))
        fail_msg("failed: %s", command);
}

void recording_make(const char *program)
{
    if (access("recorder.so", F_OK))
        run_shell("gcc -D_GNU_SOURCE -shared -fPIC '%s/unit/targets/recorder.c' -o recorder.so",
                  TESTS_DIR);
    run_shell(RUN_WITH_VARIABLE " LD_PRELOAD=./recorder.so \"$PWD/%s\" >stacks", program);
}

static uint32_t module_named(struct recording *recording, const char *path, int root_fd)
{
    struct profile *profile = recording->profile;
    text_id name = profile_intern(profile, path);
    struct error err;

    vec_each (module, &profile->modules)
        if (module->path == name)
            return module - profile->modules.items;
    vec_push(&profile->modules, {.origin = MODULE_FILE, .path = name});
    vec_push(&recording->sources,
             {.module = module_open(open(path, O_RDONLY), path, root_fd, &err), .root_fd = -1});
    return profile->modules.count - 1;
}

static void add_block(struct profile *profile, uint64_t size)
{
    vec_push(&profile->samples, {.stack = profile->stacks.count,
                                 .min_size = size,
                                 .max_size = size,
                                 .metrics.alloc = {size, 1}});
    vec_push(&profile->stacks, {.first = profile->stack_locations.count, .kind = KIND_HEAP});
}

static void add_frame(struct recording *recording, const char *line, int root_fd)
{
    struct profile *profile = recording->profile;
    char *path;
    uint64_t address = strtoull(line, &path, 16);

    vec_push(&profile->stack_locations, profile->locations.count);
    vec_push(&profile->locations, {.module = module_named(recording, path + 1, root_fd),
                                   .address = address,
                                   .module_address = address});
    vec_last(&profile->stacks)->depth++;
}

void recording_load(struct recording *recording, int root_fd)
{
    AUTO_FCLOSE FILE *file = fopen("stacks", "r");
    char line[4096];

    *recording = (struct recording){.profile = profile_create()};
    assert_non_null(file);
    while (fgets(line, sizeof(line), file)) {
        line[strcspn(line, "\n")] = '\0';
        if (*line == 'M')
            vec_push(&recording->marks, {xstrdup(line + 2), recording->profile->samples.count});
        else if (*line == 'A' && recording->marks.count)
            add_block(recording->profile, strtoull(line + 2, NULL, 10));
        else if (*line == 'L' && recording->profile->stacks.count)
            add_frame(recording, line + 2, root_fd);
    }
    assert_true(recording->profile->samples.count > 0);
}

void recording_deinit(struct recording *recording)
{
    vec_each (source, &recording->sources)
        module_close(source->module);
    vec_deinit(&recording->sources);
    vec_each (mark, &recording->marks)
        free(mark->text);
    vec_deinit(&recording->marks);
    profile_destroy(TAKE(recording->profile));
}

void recording_name(struct recording *recording, enum name_detail detail)
{
    struct symbolizer *symbolizer = symbolizer_create();

    symbolizer_name(symbolizer, recording->profile, recording->sources.items, detail, NULL);
    if (detail == NAMES_SOURCE) {
        struct typer *typer = typer_create();

        typer_run(typer, symbolizer, recording->profile, recording->sources.items, NULL);
        typer_destroy(typer);
    }
    symbolizer_destroy(symbolizer);
}
