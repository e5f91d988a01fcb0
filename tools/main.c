#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/messages.h"
#include "modes.h"

static void out_of_memory(void)
{
    fputs("memscope: out of memory\n", stderr);
    _exit(STATUS_FAILED);
}

/* Else the next file that we open would take a closed stream's number, and get its text. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            _exit(STATUS_FAILED);
}

static int run_mode(const struct arguments *arguments, struct error *err)
{
    int failed = 0;

    if (arguments->help)
        print_usage(stdout);
    else if (arguments->version)
        puts("memscope " MEMSCOPE_VERSION);
    else if (arguments->mode == MODE_SESSION)
        return run_session(arguments, err);
    else if (arguments->mode == MODE_RECORD)
        return run_record(arguments, err);
    else
        failed = run_periodic(arguments, err);
    return status_of(failed ?: flush_output(stdout, err));
}

static int run(char *const argv[], struct error *err)
{
    struct arguments arguments;

    /* record is no command of the prompt's, so its help is the program's. */
    if (*argv && strcasecmp(*argv, "help") == 0 && is_record(argv[1]))
        return run((char *[]){"--help", NULL}, err);
    if (*argv && strcasecmp(*argv, "scan") == 0)
        return run_scan_mode(argv + 1, err);
    if (*argv && isalpha((unsigned char)**argv) && !is_record(*argv))
        return run_reading(argv, err);
    int status = arguments_parse(&arguments, argv, err);

    if (status == STATUS_DONE)
        status = run_mode(&arguments, err);
    arguments_deinit(&arguments);
    return status;
}

int main(int argc, char **argv)
{
    struct error err = {""};

    fill_closed_streams();
    on_out_of_memory(out_of_memory);
    int status = run(argv + (argc > 0), &err);

    if (status != STATUS_DONE && *err.message)
        say(stderr, "%s", err.message);
    return status;
}
