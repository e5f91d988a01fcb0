#include "shell/complete.h"

#include "base/text.h"
#include "shell/command.h"
#include "views/table/table.h"

struct search {
    struct session *session;
    const char *prefix;
    const char *first_operand; /* or NULL */
    struct completions *found;
};

static void offer(const char *word, void *context)
{
    struct search *search = context;

    if (*word && strncasecmp(word, search->prefix, strlen(search->prefix)) == 0)
        vec_push(&search->found->words, text_safe(word));
}

static void offer_commands(struct search *search)
{
    for (const struct command *command = commands; command->name; command++)
        offer(command->name, search);
}

static void offer_files(struct search *search)
{
    search->found->files = true;
}

static void offer_profiles(struct search *search)
{
    vec_each (entry, &search->session->entries)
        offer((*entry)->name, search);
}

static void offer_profiles_or_files(struct search *search)
{
    offer_profiles(search);
    search->found->files = !search->found->words.count;
}

static void offer_target_functions(struct search *search)
{
    capture_complete_function(search->session->capture, search->prefix, offer, search);
}

/* As it was last read: Tab must not start slow work. */
static const struct profile *current_profile(const struct search *search)
{
    return search->session->current ? search->session->current->profile : NULL;
}

static void offer_known_functions(struct search *search)
{
    const struct profile *profile = current_profile(search);

    if (!profile) {
        offer_target_functions(search);
        return;
    }
    vec_each (frame, &profile->frames)
        offer(profile_text(profile, frame->function), search);
}

static void offer_types(struct search *search)
{
    const struct profile *profile = current_profile(search);

    for (size_t i = 0; profile && i < profile->types.count; i++)
        offer(profile_text(profile, profile->types.items[i].name), search);
}

static void offer_processes(struct search *search)
{
    const struct profile *profile = current_profile(search);

    for (size_t i = 0; profile && i < profile->processes.count; i++)
        offer(profile_text(profile, profile->processes.items[i].name), search);
}

static void offer_sort_keys(struct search *search)
{
    struct choices tables = CHOICES(table_type_names);
    struct error ignored;
    int table = match_choice(search->first_operand ?: "caller", tables, &ignored);

    for (size_t i = 0; table >= 0 && table_sort_key(table, i); i++)
        offer(table_sort_key(table, i), search);
}

static void offer_values(struct search *search, const struct option_spec *spec)
{
    static const struct {
        const char *value;
        void (*offer)(struct search *search);
    } sources[] = {
        {"AFTER", offer_profiles_or_files},   {"BEFORE", offer_profiles_or_files},
        {"COMMAND", offer_commands},          {"FILE", offer_files},
        {"FUNCTION", offer_target_functions}, {"KEY,...", offer_sort_keys},
        {"PID|NAME", offer_processes},        {"PROFILE", offer_profiles},
        {"REGEX", offer_known_functions},     {"TYPE", offer_types},
    };

    for (size_t i = 0; i < spec->choices.count; i++)
        offer(spec->choices.names[i], search);
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        if (strcmp(sources[i].value, spec->value) == 0)
            sources[i].offer(search);
}

static void offer_options(struct search *search, const struct command *command)
{
    for (const struct option_spec *spec = command_options; spec->name; spec++) {
        AUTO_FREE char *word = xasprintf("--%s", spec->name);

        if (spec->scope & command->takes)
            offer(word, search);
    }
}

static void offer_arguments(struct search *search, const struct command *command,
                            char *const argv[])
{
    AUTO_CALL struct call scratch = {0};
    AUTO_OPTION_PARSER struct option_parser parser = {
        .table = command_options, .scope = command->takes, .settings = &scratch};
    struct error ignored;

    options_parse(&parser, argv, &ignored);
    search->first_operand = parser.operands.count ? parser.operands.items[0] : NULL;
    if (parser.wanting)
        offer_values(search, parser.wanting);
    else if (*search->prefix != '-' && parser.operands.count < command_operand_count(command))
        offer_values(search, &command->operands[parser.operands.count]);
    else
        offer_options(search, command);
}

/* Of a word that goes on into the prefix, only an option's name tells anything. */
static void trim_unfinished(struct words *words)
{
    char **last = vec_last(&words->list), *equals = strchr(*last, '=');

    if (equals && strncmp(*last, "--", 2) == 0) {
        *equals = '\0';
        return;
    }
    free(TAKE(*last));
    words->list.count--;
}

void complete(struct session *session, const char *before, const char *prefix,
              struct completions *found)
{
    struct search search = {.session = session, .prefix = prefix, .found = found};
    AUTO_WORDS struct words words;
    struct error ignored;

    *found = (struct completions){0};
    words_split(before, WORDS_COMMAND, &words, &ignored);
    if (words.unfinished)
        trim_unfinished(&words);
    if (!words.list.count) {
        offer_commands(&search);
        return;
    }
    const char *first = words.list.items[0];
    const struct command *command = command_find(*first == '!' ? "!" : first, &ignored);

    if (command && (command->syntax == SYNTAX_RAW || command->syntax == SYNTAX_ARGV))
        offer_files(&search);
    else if (command)
        offer_arguments(&search, command, words.list.items + 1);
}

void completions_deinit(struct completions *found)
{
    vec_each (word, &found->words)
        free(*word);
    vec_deinit(&found->words);
}
