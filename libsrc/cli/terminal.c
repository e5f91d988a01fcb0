#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/signals.h"
#include "cli/subshell.h"

enum {
    SH_CANNOT_RUN = 126,
    SH_NOT_FOUND = 127
};

static bool is_capable(FILE *out)
{
    const char *type = getenv("TERM");

    return isatty(fileno(out)) && type && *type && strcmp(type, "dumb") != 0;
}

/* All zeros if `out` is no terminal. */
static struct winsize size_of(FILE *out)
{
    struct winsize size = {0};

    ioctl(fileno(out), TIOCGWINSZ, &size);
    return size;
}

void terminal_style(FILE *out, struct view_options *options)
{
    const char *no_colour = getenv("NO_COLOR");

    options->colour = is_capable(out) && !(no_colour && *no_colour);
    options->width = size_of(out).ws_col;
}

static bool overflows(FILE *out, const char *text, size_t size)
{
    size_t rows = size_of(out).ws_row, lines = 0;

    for (size_t i = 0; i < size && lines < rows; i++)
        lines += text[i] == '\n';
    return rows && lines == rows;
}

/* False if there is no pager to run. */
static bool run_pager(const char *text, size_t size)
{
    const char *pager = getenv("PAGER") ?: "$(command -v less || command -v more || echo cat)";
    AUTO_FREE char *line = xasprintf("export LESS=\"${LESS-FRX}\"; %s", pager);
    struct error ignored;

    if (!*pager)
        return false;
    int status = subshell_run(line, text, size, &ignored);

    /* Ctrl+C was meant for the pager. */
    clear_interrupt();
    return status >= 0 && WEXITSTATUS(status) != SH_CANNOT_RUN &&
           WEXITSTATUS(status) != SH_NOT_FOUND;
}

bool terminal_page(FILE *out, const char *text, size_t size)
{
    return is_capable(out) && overflows(out, text, size) && run_pager(text, size);
}
