#include "shell/draft.h"

#include "cli/terminal.h"

/* Unlike open_memstream(), this meets a lack of memory as the rest of the program does. */
static ssize_t append(void *cookie, const char *bytes, size_t size)
{
    struct draft *draft = cookie;

    vec_append(&draft->text, bytes, size);
    return (ssize_t)size;
}

void draft_init(struct draft *draft)
{
    *draft =
        (struct draft){.stream = fopencookie(draft, "w", (cookie_io_functions_t){.write = append})};
}

void draft_deinit(struct draft *draft)
{
    fclose_pointer(&draft->stream);
    vec_deinit(&draft->text);
}

void draft_write(struct draft *draft, FILE *out)
{
    fflush(draft->stream);
    if (draft->text.count)
        fwrite(draft->text.items, 1, draft->text.count, out);
}

void draft_show(struct draft *draft, struct session *session)
{
    fflush(draft->stream);
    if (!session->may_page || !terminal_page(session->out, draft->text.items, draft->text.count))
        draft_write(draft, session->out);
}
