/* A command file. It is read and parsed, but nothing that it names is opened or run. */
#include "fuzz.h"
#include "shell/command.h"
#include "shell/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_SCRIPT struct script script = {0};
    struct error err;
    bool sources = false;

    if (script_add_file(&script, fuzz_file(data, size), &err))
        return 0;

    const struct script_part *part = script.parts.items;

    for (size_t at = 0; at < part->size; at += strlen(part->text + at) + 1) {
        AUTO_CALL struct call call;

        if (call_parse_line(&call, part->text + at, &err) == 0 && call.command)
            sources |= strcmp(call.command->name, "source") == 0;
    }
    if (!sources)
        script_check(&script, fuzz_sink());
    return 0;
}
