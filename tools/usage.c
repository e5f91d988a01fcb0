/* --help. */
#include "modes.h"
#include "shell/help.h"

static const char synopsis[] =
    "usage: memscope [OPTION...] [TARGET] [INTERVAL [COUNT]]  memleak's reports\n"
    "       memscope -i | -x FILE | -e COMMAND... [TARGET]    prompt or script\n"
    "       memscope record [OPTION...] TARGET                save one profile\n"
    "       memscope scan -p PID [--output FILE]              why is it so large?\n"
    "       memscope COMMAND FILE [ARGUMENT...]               read a saved profile\n"
    "\n"
    "Shows which code holds a program's memory, or the kernel's. TARGET is -p PID,\n"
    "-c 'COMMAND LINE' or -- COMMAND ARG... Periodic reports come every INTERVAL\n"
    "seconds (5), COUNT times; with no TARGET they are of the kernel.\n";

static const char examples[] =
    "\nExamples:\n"
    "  memscope -p 181                 What is not yet freed, every 5 seconds\n"
    "  memscope -p 181 -o 60000 30     The same for blocks over a minute old\n"
    "  memscope                        The same for the kernel\n"
    "  memscope -i -p 181              A prompt: start, stop, report, help\n"
    "  memscope scan -p 181            What fills it now: leaks, holders, free heap\n"
    "  memscope record -- ./job in     Profile a whole run into memscope.pb.gz\n"
    "  memscope report memscope.pb.gz --metric peak\n"
    "                                  Who held the memory at its highest\n"
    "  memscope export memscope.pb.gz html job.html\n"
    "                                  A report to click through\n"
    "  memscope record --sample-bytes 512K --every 10m --keep 144 -- ./service\n"
    "                                  The last day of a service, cheaply\n";

void print_usage(FILE *out)
{
    static const struct {
        const char *title;
        uint32_t scope;
    } sections[] = {
        {"Target", SCOPE_TARGET},
        {"Periodic reports", SCOPE_PERIODIC},
        {"Prompt and scripts", SCOPE_SESSION},
        {"record", SCOPE_RECORD},
        {"Capture", SCOPE_CAPTURE},
        {"General", SCOPE_GENERAL},
    };

    fputs(synopsis, out);
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        fprintf(out, "\n%s:\n", sections[i].title);
        options_print(out, program_options, sections[i].scope);
    }
    fputs("\nscan:\n", out);
    print_scan_options(out);
    fputs("\nCommands on a saved profile; 'memscope help COMMAND' says more:\n", out);
    print_commands(out, true);
    fputs(examples, out);
}
