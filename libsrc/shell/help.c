#include "shell/help.h"

#include "shell/draft.h"
#include "shell/handlers.h"

void print_commands(FILE *out, bool reading_only)
{
    for (const struct command *command = commands; command->name; command++) {
        if (reading_only && command->reading == READS_NEVER)
            continue;
        AUTO_FREE char *usage = command_usage(command, reading_only);
        AUTO_FREE char *label = xasprintf("  %s", usage);

        print_entry(out, label, HELP_COLUMN, command->summary);
    }
}

static void describe(FILE *out, const struct command *command)
{
    AUTO_FREE char *usage = command_usage(command, false);
    AUTO_FREE char *outside = command_usage(command, true);
    const char *options = command->takes ? " [OPTION...]" : "";
    AUTO_FREE char *text = xasprintf("%s %s", command->summary, command->details);

    fprintf(out, "%s%s\n", usage, options);
    if (command->reading == READS_FILE)
        fprintf(out, "memscope %s%s\n", outside, options);
    fputc('\n', out);
    print_entry(out, "", 0, text);
    if (command->takes) {
        fputs("\nOptions:\n", out);
        options_print(out, command_options, command->takes);
    }
    fprintf(out, "\nExample: %s\n", command->example);
}

enum status run_help(struct session *session, const struct call *call, struct error *err)
{
    AUTO_DRAFT struct draft draft;

    draft_init(&draft);
    if (call->name) {
        describe(draft.stream, command_find(call->name, err));
    } else {
        fputs("Choose a target, 'start' a window, let the target work, 'stop', and 'report'.\n\n",
              draft.stream);
        print_commands(draft.stream, false);
        fputs("\n'help COMMAND' gives a command's options and an example.\n", draft.stream);
    }
    draft_show(&draft, session);
    return STATUS_DONE;
}
