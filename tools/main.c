#include <unistd.h>

#include "modes.h"
#include "shell/events.h"

static void out_of_memory(void)
{
    fputs("memscope: out of memory\n", stderr);
    _exit(STATUS_FAILED);
}

static enum status run(const struct arguments *arguments, struct error *err)
{
    if (arguments->help)
        print_usage(stdout);
    else if (arguments->version)
        puts("memscope " MEMSCOPE_VERSION);
    else if (run_periodic(arguments, err))
        return STATUS_FAILED;
    return flush_output(stdout, err) ? STATUS_FAILED : STATUS_DONE;
}

int main(int argc, char **argv)
{
    struct arguments arguments;
    struct error err = {""};

    on_out_of_memory(out_of_memory);
    enum status status = arguments_parse(&arguments, argv + (argc > 0), &err);

    if (status == STATUS_DONE)
        status = run(&arguments, &err);
    if (status != STATUS_DONE && *err.message)
        say(stderr, "%s", err.message);
    arguments_deinit(&arguments);
    return status;
}
